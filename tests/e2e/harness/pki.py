"""Throwaway certificate authorities."""
import datetime
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .objects import write

DAY = 86400


@dataclass(frozen=True)
class Pair:
    """The paths of a PEM certificate and its key."""
    cert: Path
    key: Path

    def fingerprint(self):
        return x509.load_pem_x509_certificate(self.cert.read_bytes()).fingerprint(hashes.SHA256())


def _host(text):
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def _subject(name, groups=()):
    return x509.Name([x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
                     + [x509.NameAttribute(NameOID.COMMON_NAME, name)])


class Authority:
    """A CA whose files live in `folder`. `cert` and `key` are paths; lifetimes are seconds from now."""

    def __init__(self, folder, lifetime=365 * DAY):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _subject(f"test-ca-{x509.random_serial_number() % 10**12}")
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        pair = self._sign(self._name, self._key, lifetime, [
            (x509.BasicConstraints(ca=True, path_length=None), True), (usage, True),
            (x509.SubjectKeyIdentifier.from_public_key(self._key.public_key()), False)])
        self.cert, self.key = pair.cert, pair.key

    def server(self, *hosts, lifetime=90 * DAY):
        names = [_host(host) for host in hosts or ("127.0.0.1", "::1", "localhost")]
        return self._leaf(_subject("server"), ExtendedKeyUsageOID.SERVER_AUTH, names, lifetime)

    def client(self, name="client", groups=(), uris=(), lifetime=90 * DAY, age=DAY):
        names = [x509.UniformResourceIdentifier(uri) for uri in uris]
        return self._leaf(_subject(name, groups), ExtendedKeyUsageOID.CLIENT_AUTH, names, lifetime, age)

    def caller(self, cluster, **options):
        return self.client(uris=[f"bootgate://clusters/{cluster}"], **options)

    def operator(self, **options):
        return self.client(uris=["bootgate://operator"], **options)

    def _leaf(self, subject, purpose, names, lifetime, age=DAY):
        extensions = [(x509.ExtendedKeyUsage([purpose]), False),
                      (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False)]
        if names:
            extensions.append((x509.SubjectAlternativeName(names), False))
        return self._sign(subject, ec.generate_private_key(ec.SECP256R1()), lifetime, extensions, age)

    def _sign(self, subject, key, lifetime, extensions, age=DAY):
        now = datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(
            issuer_name=self._name, subject_name=subject, public_key=key.public_key(), serial_number=serial,
            not_valid_before=now - datetime.timedelta(seconds=age),
            not_valid_after=now + datetime.timedelta(seconds=lifetime))
        for extension, critical in extensions:
            builder = builder.add_extension(extension, critical)
        pair = Pair(self.folder / f"{serial % 10**12}.crt", self.folder / f"{serial % 10**12}.key")
        pem = serialization.Encoding.PEM
        write(pair.cert, builder.sign(self._key, hashes.SHA256()).public_bytes(pem))
        write(pair.key, key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL,
                                          serialization.NoEncryption()))
        return pair
