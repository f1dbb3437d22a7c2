"""bootgate and the real kubectl, given the same kubeconfig and environment, do the same."""
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness.bootgate import command
from harness.client import GRANT, SYNCING
from harness.objects import TOKEN, inline, kubeconfig, write
from harness.pki import Pair
from harness.process import run
from harness.programs import program
from harness.proxy import Proxy
from harness.scripted import ScriptedApi

P256 = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
NO_KEY_IDS = ["subjectKeyIdentifier=none", "authorityKeyIdentifier=none"]
IS_CA = "basicConstraints=critical,CA:TRUE"
HOST = "subjectAltName=IP:127.0.0.1"


def kubectl_gets_in(path, env=None):
    return run(program("kubectl"), "--kubeconfig", path, "--cache-dir", path.parent / ".cache", "get", "--raw",
               "/api/v1/namespaces/kube-system/secrets", env=env, check=False).returncode == 0


@pytest.fixture
def issue(tmp_path):
    """Makes a certificate that has only key IDs and the extensions given."""
    config = write(tmp_path / "openssl.cnf", "")

    def make(name, subject, *extensions, issuer=None, key=P256):
        pair = Pair(tmp_path / f"{name}.crt", tmp_path / f"{name}.key")
        run(program("openssl"), "req", "-config", config, "-x509", "-nodes", *key, "-keyout", pair.key,
            "-out", pair.cert, "-subj", f"/CN={subject}", *(f"-addext={extension}" for extension in extensions),
            *(["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []))
        return pair
    return make


def joined(*pairs):
    return "".join(pair.cert.read_text() for pair in pairs)


def with_serial(pair, issuer, serial):
    """Another CA certificate of the same name and key."""
    model = x509.load_pem_x509_certificate(pair.cert.read_bytes())
    builder = x509.CertificateBuilder(model.issuer, model.subject, model.public_key(), serial, model.not_valid_before,
                                      model.not_valid_after, list(model.extensions))
    signed = builder.sign(serialization.load_pem_private_key(issuer.key.read_bytes(), None), hashes.SHA256())
    return Pair(write(pair.cert.with_name(f"{serial}.crt"), signed.public_bytes(serialization.Encoding.PEM)), pair.key)


def test_entries_with_no_name_and_a_leftover_username_are_accepted(api, serve):
    def without_names(config, *kinds):
        for kind in kinds:
            del config[f"{kind}s"][0]["name"]
            del (config if kind == "context" else config["contexts"][0]["context"])[
                "current-context" if kind == "context" else kind]
        return config

    certificate = inline(api.ca.client("reader"))
    forms = {
        "context": without_names(api.config("context"), "context"),
        "user": without_names(api.config("user"), "user"),
        "all": without_names(api.config("all"), "context", "cluster", "user"),
        "no-contexts": {**without_names(api.config("no-contexts"), "context", "cluster", "user"), "contexts": []},
        "username": api.config("username", {**certificate, "username": "admin"}),
        "password": api.config("password", {**certificate, "username": "admin", "password": "old"}),
    }
    for name, config in forms.items():
        api.cluster(name, TOKEN).users = {"reader"}
        assert kubectl_gets_in(write(api.kubeconfigs / f"{name}.yaml", config)), name
    gate = serve("--kubeconfig-dir", api.kubeconfigs)
    assert {name: gate.review(TOKEN, name).verdict for name in forms} == dict.fromkeys(forms, GRANT)


def test_a_chain_is_trusted_only_where_kubectl_trusts_it(issue, serve, stack, tmp_path):
    old = issue("old", "root", IS_CA, *NO_KEY_IDS)
    new = issue("new", "root", IS_CA, "subjectKeyIdentifier=hash")
    same_key = ["-key", new.key]
    leaf = issue("leaf", "api", HOST, "authorityKeyIdentifier=keyid", issuer=new)
    middles = [issue(f"middle{n}", "middle", IS_CA, *NO_KEY_IDS, issuer=new) for n in range(2)]
    below = issue("below", "api", HOST, *NO_KEY_IDS, issuer=middles[1])
    forged = issue("forged", "api", HOST, issuer=leaf)
    alone = issue("alone", "api", HOST)
    shallow = issue("shallow", "root", IS_CA + ",pathlen:0", key=same_key)
    decoys = [with_serial(middles[0], new, serial) for serial in range(1, 101)]
    trusted_block = joined(new).replace("CERTIFICATE", "TRUSTED CERTIFICATE")
    # What the server sends, the kubeconfig's CA, and the words of the refusal.
    cases = {
        "old-then-new": ([leaf], joined(old, new), None),
        "new-then-old": ([leaf], joined(new, old), None),
        "other-key-id": ([leaf], joined(issue("id", "root", IS_CA, "subjectKeyIdentifier=0102", key=same_key)), None),
        "two-intermediates": ([below, *middles], joined(old, new), None),
        "intermediate-as-root": ([below], joined(*middles), None),
        "pinned": ([leaf], joined(leaf), None),
        "self-signed": ([alone], joined(alone), None),
        "old-alone": ([leaf], joined(old), "wrong CA"),
        "root-sent-along": ([leaf, new], joined(old), "wrong CA"),
        "signed-by-a-leaf": ([forged, leaf], joined(new), "wrong CA"),
        "other-case": ([leaf], joined(issue("case", "ROOT", IS_CA, key=same_key)), "wrong CA"),
        "not-a-ca": ([leaf], joined(issue("usage", "root", "keyUsage=keyCertSign", key=same_key)), "wrong CA"),
        "trusted-block": ([leaf], joined(old) + trusted_block, "wrong CA"),
        "too-many-signatures": ([below, *decoys, middles[1]], joined(new), "wrong CA"),
        "too-deep": ([below, *middles], joined(shallow), "path length"),
        "common-name": ([issue("cn", "127.0.0.1", "keyUsage=digitalSignature", issuer=new)], joined(new), "wrong host"),
        "other-host": ([issue("host", "api", "subjectAltName=DNS:a.test", issuer=new)], joined(new), "wrong host"),
    }
    fleet = tmp_path / "fleet"
    for name, (chain, bundle, refusal) in cases.items():
        api = stack.enter_context(ScriptedApi(tmp_path / name))
        api.context.load_cert_chain(write(api.folder / "chain.crt", joined(*chain)), chain[0].key)
        api.cluster(name, TOKEN)
        config = kubeconfig(api.url(name), write(api.folder / "bundle.crt", bundle), {"token": "reader"})
        assert kubectl_gets_in(write(fleet / f"{name}.yaml", config)) == (not refusal), name
    gate = serve("--kubeconfig-dir", fleet)
    for name, (_, _, refusal) in cases.items():
        reply = gate.review(TOKEN, name)
        assert reply.verdict == (SYNCING if refusal else GRANT), (name, reply.json)
        assert not refusal or refusal in reply.json["status"]["error"], name
    assert "wrong CA" in command("doctor", "--kubeconfig", fleet / "old-alone.yaml").stdout


def test_a_weak_client_certificate_is_refused_in_plain_words(api, issue, tmp_path):
    for words, key in {"1024-bit RSA key is too weak": ["-newkey", "rsa:1024"], "SHA-1": [*P256, "-sha1"]}.items():
        api.kubeconfig("c", user=inline(issue("weak", "reader", issuer=api.ca, key=key)))
        done = command("serve", "--listen", "127.0.0.1:0", "--kubeconfig", api.kubeconfigs / "c.json", timeout=20)
        assert done.returncode == 1 and words in done.stderr


@pytest.mark.parametrize("variables, proxied", [
    ("HTTPS_PROXY={proxy}", True),
    ("https_proxy={address} HTTPS_PROXY=", True),
    ("HTTPS_PROXY={proxy} https_proxy={unused} NO_PROXY=api.test,0.0.0.0:1 no_proxy=*", True),
    ("ALL_PROXY={proxy} all_proxy={proxy} HTTP_PROXY={proxy}", False),
    ("HTTPS_PROXY={proxy} NO_PROXY=0.0.0.0", False),
    ("HTTPS_PROXY={proxy} no_proxy=0.0.0.0:{port}", False),
    ("HTTPS_PROXY={proxy} NO_PROXY=a.test,0.0.0.0/8", False),
])
def test_the_proxy_variables_choose_the_same_way(serve, stack, tmp_path, variables, proxied):
    # Linux takes 0.0.0.0 to loopback, yet Go does not exempt it from the proxy.
    api = stack.enter_context(ScriptedApi(tmp_path / "api", hosts=["api.test"]))
    api.cluster("c", TOKEN)
    proxy, unused = stack.enter_context(Proxy()), stack.enter_context(Proxy())
    text = variables.format(proxy=proxy.url, address=f"127.0.0.1:{proxy.port}", unused=unused.url, port=api.port)
    env = dict(setting.split("=") for setting in text.split())
    path = api.kubeconfig("c", cluster={"server": api.url("c", "0.0.0.0"), "tls-server-name": "api.test"})
    expected = {f"0.0.0.0:{api.port}"} if proxied else set()
    assert kubectl_gets_in(path, env) and set(proxy.targets) == expected
    proxy.targets.clear()
    assert serve("--kubeconfig", path, env=env).review(TOKEN).verdict == GRANT
    assert set(proxy.targets) == expected and not unused.targets
