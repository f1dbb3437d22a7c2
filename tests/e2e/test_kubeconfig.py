"""kubeconfigs as kubectl reads them, and the parts that are refused by name."""
import pytest

from harness.bootgate import command
from harness.client import GRANT, SYNCING
from harness.objects import TOKEN, b64, inline, kubeconfig, write
from harness.pki import Authority, Pair
from harness.process import free_port, run
from harness.programs import program
from harness.proxy import Proxy
from harness.scripted import ScriptedApi
from harness.shims import moved_folder


@pytest.fixture
def guarded(api):
    """A cluster that lets in only the bearer token, or certificate name, `reader`."""
    cluster = api.cluster("c", TOKEN)
    cluster.users = {"reader"}
    return cluster


def test_each_form_of_credential_and_trust_is_understood(api, guarded, serve, tmp_path):
    folder, pair = tmp_path / "configs", api.ca.client("reader")
    stranger = Authority(tmp_path / "stranger").cert.read_text()
    for name, content in {"ca.crt": api.ca.cert, "client.crt": pair.cert, "client.key": pair.key,
                          "token": " reader\n", "bundle.crt": stranger + api.ca.cert.read_text()}.items():
        write(folder / "pki" / name, content)
    api.cluster("", TOKEN)
    several = api.config("c")
    for key, value in {"clusters": {"cluster": {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": True}},
                       "users": {"user": {"exec": {"command": "false"}}},
                       "contexts": {"context": {"cluster": "other", "user": "other"}}}.items():
        several[key].insert(0, {"name": "other", **value})
    forms = {
        "token": api.config("c"),
        "inline-certificate": api.config("c", inline(pair)),
        "absolute-files": kubeconfig(api.url("c"), None, {"client-certificate": str(pair.cert),
                                                          "client-key": str(pair.key)},
                                     {"certificate-authority": str(api.ca.cert)}),
        "relative-files": kubeconfig(api.url("c"), None, {"client-certificate": "pki/client.crt",
                                                          "client-key": "./pki/client.key"},
                                     {"certificate-authority": "pki/ca.crt"}),
        "ca-bundle": kubeconfig(api.url("c"), folder / "pki/bundle.crt", {"token": "reader"}),
        "token-file-wins": api.config("c", {"tokenFile": "pki/token", "token": "stale"}),
        "no-prefix": api.config(""),
        "trailing-slash": kubeconfig(api.url("c") + "/", api.ca.cert, {"token": "reader"}),
        "harmless-fields": api.config("c", cluster={"insecure-skip-tls-verify": False, "extensions": []}),
        "current-context": several,
    }
    flags = [f"--kubeconfig={name}={write(folder / f'{name}.yaml', config)}" for name, config in forms.items()]
    gate = serve(*flags, f"--kubeconfig=json={api.kubeconfig('c')}")
    assert {name: gate.review(TOKEN, name).verdict for name in [*forms, "json"]} == dict.fromkeys([*forms, "json"],
                                                                                                  GRANT)


def test_plain_http_is_allowed_on_loopback(serve, stack, tmp_path):
    plain = stack.enter_context(ScriptedApi(tmp_path / "plain", tls=False))
    plain.cluster("c", TOKEN)
    assert serve("--kubeconfig", plain.kubeconfig("c")).review(TOKEN).verdict == GRANT


def test_tls_server_name_sets_sni_and_the_name_to_verify(serve, stack, tmp_path):
    named = stack.enter_context(ScriptedApi(tmp_path / "named", hosts=["api.test"]))
    for name, fields in {"right": {"tls-server-name": "api.test"}, "wrong": {"tls-server-name": "other.test"},
                         "none": {}}.items():
        named.cluster(name, TOKEN)
        named.kubeconfig(name, cluster=fields)
    gate = serve("--kubeconfig-dir", named.kubeconfigs)
    assert [gate.review(TOKEN, name).verdict for name in ["right", "wrong", "none"]] == [GRANT, SYNCING, SYNCING]
    assert "api.test" in named.server_names
    assert not named.cluster("wrong").requests and not named.cluster("none").requests


def test_a_given_ca_replaces_the_system_roots(api, guarded, ca, serve, tmp_path):
    roots = tmp_path / "roots"
    subject_hash = run(program("openssl"), "x509", "-noout", "-hash", "-in", api.ca.cert).stdout.strip()
    for name in ["ca-certificates.crt", f"{subject_hash}.0"]:
        write(roots / name, api.ca.cert)
    for name, trust in {"system": None, "given": ca.cert}.items():
        write(tmp_path / f"fleet/{name}.yaml", kubeconfig(api.url("c"), trust, {"token": "reader"}))
    gate = serve("--kubeconfig-dir", tmp_path / "fleet", **moved_folder(tmp_path, "/etc/ssl/certs", roots))
    assert gate.review(TOKEN, "system").verdict == GRANT
    reply = gate.review(TOKEN, "given")
    assert reply.verdict == SYNCING and "certificate" in reply.json["status"]["error"]


def test_proxy_url_wins_over_the_proxy_variables(api, guarded, serve, stack):
    proxy = stack.enter_context(Proxy())
    dead = f"http://127.0.0.1:{free_port()}"
    gate = serve("--kubeconfig", api.kubeconfig("c", cluster={"proxy-url": proxy.url}),
                 env={"https_proxy": dead, "HTTPS_PROXY": dead, "no_proxy": "127.0.0.1"})
    assert gate.review(TOKEN).verdict == GRANT
    assert set(proxy.targets) == {f"127.0.0.1:{api.port}"}


def refusal(tmp_path, config):
    path = write(tmp_path / "config.yaml", config)
    done = command("serve", "--listen", "127.0.0.1:0", "--kubeconfig", path, timeout=20)
    assert done.returncode == 1 and str(path) in done.stderr
    return done.stderr.replace(str(tmp_path), "")


@pytest.mark.parametrize("field, value", [
    ("exec", {"command": "false"}), ("auth-provider", {"name": "oidc"}), ("as", "admin"), ("as-groups", ["admins"]),
    ("as-uid", "1"), ("as-user-extra", {"a": ["b"]}), ("username", "admin"), ("password", "hunter2")])
def test_an_unsupported_credential_is_refused_by_name(api, tmp_path, field, value):
    assert field in refusal(tmp_path, api.config("c", {"token": "reader", field: value}))


def test_skipping_verification_is_refused_by_name(api, tmp_path):
    config = kubeconfig(api.url("c"), cluster={"insecure-skip-tls-verify": True})
    assert "insecure-skip-tls-verify" in refusal(tmp_path, config)


@pytest.mark.parametrize("server", ["http://api.test", "http://127.0.0.1.test", "http://localhost@api.test"])
def test_plain_http_beyond_loopback_is_refused(tmp_path, server):
    # Were the guard to fail, the request would go to this closed loopback port.
    config = kubeconfig(server, cluster={"proxy-url": f"http://127.0.0.1:{free_port()}"})
    assert ("no user name" if "@" in server else "beyond loopback") in refusal(tmp_path, config)


def test_a_file_field_with_its_data_twin_is_refused(api, tmp_path):
    config = api.config("c", cluster={"certificate-authority": str(api.ca.cert)})
    assert "certificate-authority" in refusal(tmp_path, config)


def test_a_key_that_does_not_match_its_certificate_is_refused(api, tmp_path):
    assert "key" in refusal(tmp_path, api.config("c", inline(Pair(api.ca.client().cert, api.ca.client().key))))


def test_a_ca_that_is_not_a_certificate_is_refused(api, tmp_path):
    config = api.config("c", cluster={"certificate-authority-data": b64("junk")})
    assert "certificate-authority" in refusal(tmp_path, config)


def test_a_token_cannot_add_a_header(api, tmp_path):
    assert "token" in refusal(tmp_path, api.config("c", {"token": "reader\r\nImpersonate-User: admin"}))


def test_a_missing_context_or_file_is_named(api, tmp_path):
    assert "context" in refusal(tmp_path, {**api.config("c"), "current-context": "elsewhere"})
    assert "no-such-file" in refusal(tmp_path, api.config("c", {"tokenFile": "no-such-file"}))
