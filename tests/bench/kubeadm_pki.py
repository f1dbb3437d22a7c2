"""RSA 2048 credentials as kubeadm makes them, for up to 10,000 clusters. They are kept in build/ between runs.

No two clusters have the same key, client certificate or CA certificate, so bootgate can share none of its work. Two
things keep that cheap, and would be fatal anywhere else: each key is a different pair from one small set of primes,
and the CA certificates all hold one key, so that one server can stand in for every cluster.
"""
import base64
import datetime
import functools
import ipaddress
import itertools
import json
import textwrap

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness.objects import write
from harness.programs import REPO

FOLDER = REPO / "build/bench-pki"
EXPONENT = 65537
PRIMES = 142
CA_NAME = x509.Name.from_rfc4514_string("CN=kubernetes")


def kept(name, make):
    """The path of a file, whose text `make` gives on first use."""
    path = FOLDER / name
    return path if path.exists() else write(path, make())


def new_primes():
    keys = [rsa.generate_private_key(EXPONENT, 2048).private_numbers() for _ in range(PRIMES // 2 + 2)]
    return json.dumps([prime for key in keys for prime in (key.p, key.q)])


@functools.cache
def prime_pairs():
    """The CA's, the server's, and then each cluster's."""
    primes = json.loads(kept("primes.json", new_primes).read_text())
    return [primes[0:2], primes[2:4], *itertools.combinations(primes[4:], 2)]


def der(tag, content):
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8, "big")
    return bytes([tag]) + (size if len(content) < 128 else bytes([128 + len(size)]) + size) + content


def key_pem(p, q):
    """PKCS #1, written here because the library would first spend 50 ms on testing the primes."""
    d = pow(EXPONENT, -1, (p - 1) * (q - 1))
    numbers = [0, p * q, EXPONENT, d, p, q, d % (p - 1), d % (q - 1), pow(q, -1, p)]
    body = der(0x30, b"".join(der(2, number.to_bytes(number.bit_length() // 8 + 1, "big")) for number in numbers))
    lines = "\n".join(textwrap.wrap(base64.b64encode(body).decode(), 64))
    return f"-----BEGIN RSA PRIVATE KEY-----\n{lines}\n-----END RSA PRIVATE KEY-----\n"


@functools.cache
def ca_key():
    return serialization.load_pem_private_key(key_pem(*prime_pairs()[0]).encode(), None)


def certificate(subject, primes, *extensions):
    now, is_ca = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None), subject == CA_NAME
    builder = x509.CertificateBuilder(
        CA_NAME, subject, rsa.RSAPublicNumbers(EXPONENT, primes[0] * primes[1]).public_key(),
        x509.random_serial_number(), now - datetime.timedelta(days=1), now + datetime.timedelta(days=3650))
    builder = builder.add_extension(x509.KeyUsage(True, False, True, False, False, is_ca, False, False, False), True)
    builder = builder.add_extension(x509.BasicConstraints(is_ca, None), True)
    for extension in extensions:
        builder = builder.add_extension(extension, False)
    return builder.sign(ca_key(), hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def ca_certificate():
    return certificate(CA_NAME, prime_pairs()[0], x509.SubjectAlternativeName([x509.DNSName("kubernetes")]))


def server_file():
    """The path of the server's certificate and key."""
    return kept("server.pem", lambda: certificate(
        x509.Name.from_rfc4514_string("CN=kube-apiserver"), prime_pairs()[1],
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])) + key_pem(*prime_pairs()[1]))


def ca_file():
    return kept("ca.pem", ca_certificate)


def cluster_credentials(number):
    """A cluster's CA certificate, and its administrator's certificate and key, as PEM."""
    def make():
        primes = prime_pairs()[2 + number]
        admin = certificate(x509.Name.from_rfc4514_string("CN=kubernetes-admin,O=kubeadm:cluster-admins"), primes,
                            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]))
        return json.dumps([ca_certificate(), admin, key_pem(*primes)])
    return json.loads(kept(f"cluster-{number}.json", make).read_text())
