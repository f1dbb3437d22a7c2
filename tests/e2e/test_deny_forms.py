"""A denied certificate stays denied in every form that its holder can give it without the CA's key."""
import hashlib
import ssl
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature, encode_dss_signature

from harness.bootgate import tls_flags
from harness.client import GRANT
from harness.objects import TOKEN
from harness.pki import Pair

P224 = 0xffffffffffffffffffffffffffff16a2e0b8f03e13dd29455c5c2a3d
P256 = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551
ED25519 = 2**252 + 27742317777372353535851937790883648493
EC = "ec -pkeyopt ec_paramgen_curve:"
IS_CA = "basicConstraints=critical,CA:true"
IS_CALLER = "subjectAltName=URI:bootgate://clusters/default"


def issue(folder, name, key, extension, issuer=None, signing=""):
    pair = Pair(folder / f"{name}.crt", folder / f"{name}.key")
    signer = ["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []
    subprocess.run(["openssl", "req", "-config", "/dev/null", "-x509", "-noenc", "-subj", f"/CN={name}", "-newkey",
                    *key.split(), "-addext", extension, "-out", pair.cert, "-keyout", pair.key, *signer,
                    *signing.split()], check=True, capture_output=True)
    return pair


def split_element(der):
    """The content of the first DER element, and what follows that element."""
    start, size = 2, der[1]
    if size > 127:
        start += size - 128
        size = int.from_bytes(der[2:start], "big")
    return der[start:start + size], der[start + size:]


def element(tag, content):
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8, "big")
    return bytes([tag] + [128 + len(size)] * (len(content) > 127)) + size + content


def other_forms(der, order):
    body = split_element(der)[0]
    last = split_element(split_element(body)[1])[1]
    signature = split_element(last)[0][1:]
    forms = [b"\0" + signature, signature + b"\0", signature[:-1] + bytes([signature[-1] ^ 1])]
    if order == ED25519:
        forms.append(signature[:32] + (int.from_bytes(signature[32:], "little") + order).to_bytes(32, "little"))
    elif order:
        r, s = decode_dss_signature(signature)
        forms += [encode_dss_signature(*pair) for pair in [(r, order - s), (r, order + s), (r + order, s)]]
        forms.append(b"\x30\x82\0" + signature[1:])
    return [element(0x30, body[:-len(last)] + element(3, b"\0" + form)) for form in forms]


@pytest.mark.parametrize("denied", ["leaf", "intermediate"])
@pytest.mark.parametrize("key, signing, order", [
    pytest.param(EC + "P-224", "", P224, id="p224"),
    pytest.param(EC + "P-256", "", P256, id="p256"),
    pytest.param("rsa:2048", "", None, id="rsa"),
    pytest.param("rsa:2048", "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest", None, id="rsa-pss"),
    pytest.param("ed25519", "", ED25519, id="ed25519"),
    pytest.param("ed448", "", None, id="ed448"),
])
def test_no_other_form_of_a_denied_certificate_gets_in(ca, serve, manifest, tmp_path, key, signing, order, denied):
    root = issue(tmp_path, "root", key, IS_CA)
    innocent = issue(tmp_path, "innocent", EC + "P-256", IS_CALLER, root, signing)
    listed = issue(tmp_path, "listed", EC + "P-256", IS_CALLER if denied == "leaf" else IS_CA, root, signing)
    leaf = listed if denied == "leaf" else issue(tmp_path, "leaf", EC + "P-256", IS_CALLER, listed)
    der = ssl.PEM_cert_to_DER_cert(listed.cert.read_text())
    (tmp_path / "deny").write_text(hashlib.sha256(der).hexdigest())
    ca.cert.write_text(ca.cert.read_text() + root.cert.read_text())
    gate = serve("--tokens", manifest, "--deny-callers", tmp_path / "deny", ca=ca)

    assert gate.client(innocent).review(TOKEN).verdict == GRANT
    for number, form in enumerate([der, *other_forms(der, order)]):
        chain = tmp_path / f"chain-{number}.crt"
        chain.write_text(("" if denied == "leaf" else leaf.cert.read_text()) + ssl.DER_cert_to_PEM_cert(form))
        assert gate.client(Pair(chain, leaf.key)).review(TOKEN).status == 401, number


@pytest.mark.parametrize("denied", ["lower", "upper"])
def test_a_denied_ca_in_the_bundle_counts_though_the_caller_leaves_it_out(ca, serve, manifest, tmp_path, denied):
    key = EC + "P-256"
    root = issue(tmp_path, "root", key, IS_CA)
    upper = issue(tmp_path, "upper", key, IS_CA, root)
    lower = issue(tmp_path, "lower", key, IS_CA, upper)
    der = ssl.PEM_cert_to_DER_cert((tmp_path / f"{denied}.crt").read_text())
    (tmp_path / "deny").write_text(hashlib.sha256(der).hexdigest())
    # The bundle is a file apart, since OpenSSL would complete the caller's chain from the CAs that it trusts.
    bundle = tmp_path / "bundle.crt"
    bundle.write_text("".join(authority.cert.read_text() for authority in (ca, root, upper, lower)))
    pair = ca.server()
    gate = serve("--tokens", manifest, "--deny-callers", tmp_path / "deny", *tls_flags(pair.cert, pair.key, bundle),
                 ca=ca)

    assert gate.client(issue(tmp_path, "innocent", key, IS_CALLER, root)).review(TOKEN).verdict == GRANT
    reply = gate.client(issue(tmp_path, "leaf", key, IS_CALLER, lower)).review(TOKEN)
    assert reply.status == 401 and "--deny-callers" in reply.json["message"]
