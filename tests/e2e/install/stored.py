"""What bootgate 0.1.0 stored on a control-plane node whose owner had added a policy and a deny list.

`stored-0.1.0/` holds those files less their keys. Certificates expire, so each is signed again with a new key and
new dates, and keeps everything else."""
import datetime
import shutil
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness.objects import b64, write

STORED = Path(__file__).with_name("stored-0.1.0")
PEM = serialization.Encoding.PEM


def _certificate(path):
    return x509.load_pem_x509_certificate(path.read_bytes())


def _sign_again(stem, key, ca_key):
    old = _certificate(stem.with_suffix(".crt"))
    start = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=1)
    builder = x509.CertificateBuilder(old.issuer, old.subject, key.public_key(), old.serial_number)
    builder = builder.not_valid_before(start).not_valid_after(start + (old.not_valid_after - old.not_valid_before))
    identifiers = {each.oid: each for each in (x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
                                               x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()))}
    for extension in old.extensions:
        builder = builder.add_extension(identifiers.get(extension.oid, extension.value), extension.critical)
    write(stem.with_suffix(".crt"), builder.sign(ca_key, hashes.SHA256()).public_bytes(PEM))
    write(stem.with_suffix(".key"),
          key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())).chmod(0o600)


def _with_port(path, port):
    return path.read_text().replace("10443", str(port))


def stored_init_folder(folder, port):
    shutil.copytree(STORED / "pki", folder)
    ca_key = ec.generate_private_key(ec.SECP256R1())
    _sign_again(folder / "ca", ca_key, ca_key)
    for stem in ("server", "operator", "clusters/default/client"):
        _sign_again(folder / stem, ec.generate_private_key(ec.SECP256R1()), ca_key)
    write(folder / "clusters/default/ca.crt", folder / "ca.crt")
    webhook = folder / "clusters/default/webhook.kubeconfig"
    write(webhook, _with_port(webhook, port))
    return folder


def stored_deny_list(folder):
    """The text of a list that denies that folder's operator."""
    old, new = (_certificate(pki / "operator.crt").fingerprint(hashes.SHA256()).hex(":").upper()
                for pki in (STORED / "pki", folder))
    return (STORED / "deny.txt").read_text().replace(old, new)


def stored_node(root, port, cluster):
    base = root / "etc/kubernetes/bootgate"
    pki = stored_init_folder(base / "pki", port)
    for source in (pki / "ca.crt", pki / "server.crt", pki / "server.key", STORED / "policy.yaml"):
        write(base / "pod" / source.name, source)
    write(base / "pod/deny.txt", stored_deny_list(pki))
    reader = (STORED / "reader.kubeconfig").read_text().replace("https://127.0.0.1:6443", cluster.url)
    pair = cluster.ca.client("cp-1", ["bootgate:readers"])
    for path in (cluster.ca.cert, pair.cert, pair.key):
        reader = reader.replace("REMOVED", b64(path), 1)
    write(base / "pod/reader.kubeconfig", reader)
    write(root / "etc/kubernetes/manifests/bootgate.yaml", _with_port(STORED / "bootgate.yaml", port))
