"""`bootgate init`: its files, its advice, and a real API server that uses both."""
import base64
import datetime
import ssl
from pathlib import Path

import pytest
import yaml
from cryptography import x509
from harness.bootgate import Bootgate, command, tls_flags
from harness.client import Client
from harness.objects import b64, token_secret, write
from harness.pki import Pair
from harness.process import Process, free_port, run
from harness.programs import REPO, program
from harness.wait import until

from .pki_folder import PkiFolder, printed_command
from .stored import STORED, stored_deny_list, stored_init_folder

SAMPLES = REPO / "deploy/sample-tokens.yaml"
SAMPLE = "sample.0123456789abcdef"
GATE_FILES = ("admission.kubeconfig", "admission.yaml", "join-gate.yaml")
on_site = pytest.mark.xdist_group("site")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def certificate(path):
    return x509.load_pem_x509_certificate(path.read_bytes())


def names(path):
    return [str(name.value) for name in
            certificate(path).extensions.get_extension_for_class(x509.SubjectAlternativeName).value]


def server_url(path):
    return yaml.safe_load(path.read_text())["clusters"][0]["cluster"]["server"]


@pytest.fixture
def pki(tmp_path):
    return PkiFolder(tmp_path / "pki", free_port(), "east", "prod:west@1")


@on_site
def test_unedited_files_and_flags_connect_a_real_api_server(site):
    assert site.pki.api_server_flags() == [
        f"--authentication-token-webhook-config-file={site.pki.webhook('east')}",
        "--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=0s",
        "--enable-bootstrap-token-auth=false"]
    token = "joiner.0123456789abcdef"
    assert site.cluster.whoami(token) is None
    site.cluster.create(token_secret(token))
    site.bootgate.await_review(token, "east", "grant")
    assert site.cluster.whoami(token) == "system:bootstrap:joiner"
    until(lambda: site.bootgate.audit(tokenID="joiner", answer="grant", caller="bootgate://clusters/east"))


@on_site
def test_the_printed_secret_holds_only_what_the_server_needs(site):
    site.cluster.create_namespace("bootgate")
    run("sh", "-ec", printed_command(site.pki.output, "kubectl -n"), env=site.shell_environment())
    data = site.cluster.call("GET", "/api/v1/namespaces/bootgate/secrets/bootgate-tls")["data"]
    assert data == {key: b64(site.pki.path / name) for key, name in
                    {"tls.crt": "server.crt", "tls.key": "server.key", "ca.crt": "ca.crt"}.items()}


@on_site
def test_the_printed_serve_and_curl_commands_work_from_an_awkward_folder(site, tmp_path):
    pki = PkiFolder(tmp_path / "it's a $(touch planted) folder:é", free_port(), "east")
    write(tmp_path / "east.kubeconfig", site.cluster.kubeconfig)
    serve = printed_command(pki.output, "bootgate serve")
    with Process(tmp_path, "serve", ["sh", "-c", f"exec {serve}"], site.shell_environment(), cwd=tmp_path) as server:
        server.until(lambda: pki.client().answers("/readyz"))
        reply = run("sh", "-c", printed_command(pki.output, "curl"), cwd=tmp_path).stdout
    assert "x-bootgate-reason: not-found" in reply.lower() and '"authenticated":false' in reply
    assert not (tmp_path / "planted").exists()


def test_files_modes_names_and_lifetimes(tmp_path):
    folder = tmp_path / "new/pki"
    done = command("init", folder, "--host", "2001:db8::1", "--host=Gate.example.com", "--host=localhost", umask=0)
    assert done.returncode == 0, done.stderr
    files = contents(folder)
    assert set(files) == {"ca.crt", "ca.key", "server.crt", "server.key", "operator.crt", "operator.key", *(
        f"clusters/default/{name}" for name in ("webhook.kubeconfig", "ca.crt", "client.crt", "client.key",
                                                *GATE_FILES))}
    for name, content in files.items():
        assert (folder / name).stat().st_mode & 0o777 == (0o600 if name.endswith(".key") else 0o644)
        assert not name.endswith(".key") or content.splitlines()[1].decode() not in done.stdout + done.stderr
    assert folder.stat().st_mode & 0o022 == 0

    assert names(folder / "server.crt") == ["2001:db8::1", "gate.example.com", "localhost", "127.0.0.1"]
    assert names(folder / "operator.crt") == ["bootgate://operator"]
    assert names(folder / "clusters/default/client.crt") == ["bootgate://clusters/default"]
    url = server_url(folder / "clusters/default/webhook.kubeconfig")
    assert url == "https://[2001:db8::1]:8443/clusters/default/authenticate"
    assert "http://" not in done.stdout
    for name, days in [("ca", 3650), ("server", 365), ("operator", 365), ("clusters/default/client", 365)]:
        left = certificate(folder / f"{name}.crt").not_valid_after - datetime.datetime.utcnow()
        assert days - 1 <= left.days <= days


def test_server_and_client_certificates_cannot_stand_in_for_each_other(pki):
    def fit(stem, purpose):
        return run(program("openssl"), "verify", "-x509_strict", "-CAfile", pki.cert, "-purpose", purpose,
                   pki.pair(stem).cert, check=False).returncode == 0

    assert [(fit(stem, "sslserver"), fit(stem, "sslclient")) for stem in ("server", "operator", "clusters/east/client")
            ] == [(True, False), (False, True), (False, True)]
    with pki.serve("--tokens", f"prod:west@1={SAMPLES}") as bootgate:
        answers = [bootgate.client(pki.pair(stem)).review(SAMPLE, "prod:west@1").answer
                   for stem in ("clusters/prod:west@1/client", "clusters/east/client", "server")]
    assert answers == ["grant", 403, 401]


def test_a_second_run_adds_clusters_and_overwrites_nothing(pki):
    pki.webhook("east").write_text(pki.webhook("east").read_text() + "# an edit\n")
    before = contents(pki.path)
    assert command("init", pki.path, "--cluster=east", "--cluster=north").returncode == 0
    after = contents(pki.path)
    assert before.items() <= after.items()
    assert {name.rpartition("/")[0] for name in after.keys() - before.keys()} == {"clusters/north"}
    assert server_url(pki.webhook("north")) == f"https://127.0.0.1:{pki.port}/clusters/north/authenticate"
    with pki.serve("--tokens", f"north={SAMPLES}") as bootgate:
        assert bootgate.client(pki.pair("clusters/north/client")).review(SAMPLE, "north").answer == "grant"


def test_the_gates_files_call_the_address_that_each_cluster_already_calls(pki):
    assert command("init", pki.path, "--cluster=north", "--host=::1", "--port=443", "--renew").returncode == 0
    for path in [pki.path / "clusters" / cluster / name for cluster in ("east", "north") for name in GATE_FILES]:
        path.unlink()
    done = command("init", pki.path, "--mount-path=/etc/gate/")
    for cluster, address in [("east", f"127.0.0.1:{pki.port}"), ("north", "[::1]:443")]:
        kubeconfig, admission, gate = (yaml.safe_load((pki.path / "clusters" / cluster / name).read_text())
                                       for name in GATE_FILES)
        assert [user["name"] for user in kubeconfig["users"]] == [address] and "current-context" not in kubeconfig
        assert admission["plugins"][0]["configuration"]["kubeConfigFile"] == "/etc/gate/admission.kubeconfig"
        assert gate["webhooks"][0]["clientConfig"] == {"url": f"https://{address}/clusters/{cluster}/admit",
                                                       "caBundle": base64.b64encode(pki.cert.read_bytes()).decode()}
    assert (pki.path / "clusters/east/admission.yaml").read_text().partition("plugins:\n")[2] in done.stdout


def test_the_folder_policy_and_deny_list_of_0_1_0_still_serve(tmp_path):
    port = free_port()
    folder = stored_init_folder(tmp_path / "pki", port)
    before = contents(folder)
    assert command("init", folder).returncode == 0
    after = contents(folder)
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {f"clusters/default/{name}" for name in GATE_FILES}
    assert f"https://127.0.0.1:{port}/clusters/default/admit" in after["clusters/default/join-gate.yaml"].decode()

    def client(stem):
        pair = Pair(folder / f"{stem}.crt", folder / f"{stem}.key")
        return Client(f"https://127.0.0.1:{port}", folder / "ca.crt", pair)

    with Bootgate(tmp_path, "--tokens", write(tmp_path / "token.yaml", token_secret(SAMPLE)),
                  "--policy", STORED / "policy.yaml",
                  "--deny-callers", write(tmp_path / "deny", stored_deny_list(folder)),
                  *tls_flags(folder / "server.crt", folder / "server.key", folder / "ca.crt"),
                  listen=f"127.0.0.1:{port}", ready=False) as bootgate:
        bootgate.await_event("ready")
        assert client("clusters/default/client").review(SAMPLE).reason.startswith("policy-")
        assert client("operator").review(SAMPLE).answer == 401


def test_renew_reissues_every_leaf_under_the_same_ca(pki, tmp_path):
    before = contents(pki.path)
    old = Pair(*(write(tmp_path / name, before[f"clusters/east/{name}"]) for name in ("client.crt", "client.key")))
    with pki.serve("--tokens", f"east={SAMPLES}") as bootgate:
        done = command("init", pki.path, "--renew", "--host=added.example.com")
        assert done.returncode == 0, done.stderr
        after = contents(pki.path)
        stems = ["server", "operator", "clusters/east/client", "clusters/prod:west@1/client"]
        assert after.keys() == before.keys()
        assert {name for name in after if after[name] != before[name]} == {
            f"{stem}.{kind}" for stem in stems for kind in ("crt", "key")}
        assert all(f"{stem}.crt" in done.stdout for stem in stems)
        assert set(names(pki.path / "server.crt")) == {"added.example.com", "127.0.0.1", "localhost"}

        bootgate.until(lambda: ssl.get_server_certificate(("127.0.0.1", pki.port)).encode() == after["server.crt"])
        for pair in (old, pki.pair("clusters/east/client")):
            assert Client(bootgate.url, pki.cert, pair).review(SAMPLE, "east").answer == "grant"


def test_a_deleted_pair_is_issued_again(pki):
    for name in ("operator.crt", "operator.key"):
        (pki.path / name).unlink()
    assert command("init", pki.path).returncode == 0
    with pki.serve("--tokens", SAMPLES) as bootgate:
        assert list(bootgate.clusters()) == ["default"]


@pytest.mark.parametrize("damage, flags, advice", [
    (lambda path: None, ["--host=other.example.com"], "--renew"),
    (lambda path: (path / "ca.key").unlink(), ["--cluster=north"], "ca.key"),
    (lambda path: (path / "ca.crt").unlink(), ["--host=127.0.0.1"], "ca.crt"),
    (lambda path: [(path / name).unlink() for name in ("ca.crt", "ca.key")], ["--host=127.0.0.1"], "no CA"),
    (lambda path: write(path / "ca.key", path / "server.key"), ["--renew"], "ca.key"),
    (lambda path: write(path / "ca.crt", "rubbish"), ["--renew"], "ca.crt"),
    (lambda path: (path / "server.crt").unlink(), [], "--renew"),
    (lambda path: write(path / "operator.key", path / "server.key"), [], "--renew"),
], ids=["new host", "no CA key", "no CA certificate", "no CA", "wrong CA key", "bad CA", "half a pair", "mixed pair"])
def test_a_folder_that_does_not_fit_is_left_alone(pki, damage, flags, advice):
    damage(pki.path)
    before = contents(pki.path)
    done = command("init", pki.path, *flags)
    assert (done.returncode, contents(pki.path)) == (1, before) and advice in done.stderr


@pytest.mark.parametrize("flags", [
    [], ["--host="], ["--host=https://a.example.com"], ["--host=a:8443"], ["--host=a,URI:bootgate://operator"],
    ["--host=*.example.com"], ["--host=0.0.0.0"], ["--host=10.0.0.256"], ["--host=a\x1b[2J"], ["--host=a", "--port=0"],
    ["--host=a", "--port=65536"], ["--host=a", "--cluster=../up"], ["--host=a", "--cluster=a b"],
    ["--host=a", "--cluster=" + "a" * 256], ["--host=a", "another-folder"],
    ["--host=a", "--mount-path=relative"], ["--host=a", '--mount-path=/a"b'],
], ids=lambda flags: ascii(flags)[:50])
def test_bad_arguments_are_usage_errors_and_write_nothing(tmp_path, flags):
    done = command("init", tmp_path / "pki", *flags)
    assert done.returncode == 2 and done.stderr and "\x1b" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_renew_does_not_start_a_new_ca_in_a_mistyped_folder(tmp_path):
    assert command("init", tmp_path / "pki", "--renew", "--host=a").returncode == 1
    assert not list(tmp_path.iterdir())
