"""Each kind of client key that a kubeconfig may hold gets through a handshake, with its chain."""
from harness.client import GRANT
from harness.objects import TOKEN, inline, write
from harness.pki import Pair
from harness.process import run
from harness.programs import program

KEYS = {
    "rsa-pkcs1": ["genrsa", "-traditional", "2048"],
    "rsa-pkcs8": ["genrsa", "2048"],
    "ec-after-parameters": ["ecparam", "-genkey", "-name", "prime256v1"],
    "ec-pkcs8": ["genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-384"],
    "ed25519": ["genpkey", "-algorithm", "ED25519"],
}


def issue(folder, name, key_command, issuer, subject, is_ca):
    openssl = program("openssl")
    key = write(folder / f"{name}.key", run(openssl, *key_command).stdout)
    certificate = run(openssl, "req", "-x509", "-key", key, "-CA", issuer.cert, "-CAkey", issuer.key,
                      "-subj", f"/CN={subject}", "-addext", f"basicConstraints=critical,CA:{is_ca}").stdout
    return Pair(write(folder / f"{name}.crt", certificate), key)


def test_each_key_type_authenticates_through_an_intermediate_ca(api, serve, tmp_path):
    intermediate = issue(tmp_path, "intermediate", KEYS["ec-pkcs8"], api.ca, "intermediate", "TRUE")
    for name, key_command in KEYS.items():
        pair = issue(tmp_path, name, key_command, intermediate, "reader", "FALSE")
        write(pair.cert, pair.cert.read_text() + intermediate.cert.read_text())
        api.cluster(name, TOKEN).users = {"reader"}
        api.kubeconfig(name, user=inline(pair))
    gate = serve("--kubeconfig-dir", api.kubeconfigs)
    assert {name: gate.review(TOKEN, name).verdict for name in KEYS} == dict.fromkeys(KEYS, GRANT)
