"""`bootgate doctor` names the cause of each broken installation."""
import email.utils
import hashlib
import json
import shutil
import time

import pytest
import yaml
from harness.bootgate import command, tls_flags
from harness.kubernetes import RBAC, webhook_kubeconfig
from harness.listener import Listener
from harness.objects import discovery_secret, inline, kubeconfig, timestamp, token_secret, write
from harness.pki import DAY
from harness.process import Process, free_port
from harness.programs import REPO, bootgate_binary, program
from harness.wait import until

from .doctor import Report, create_api_server_pod
from .pki_folder import PkiFolder

pytestmark = pytest.mark.xdist_group("site")
SAMPLES = REPO / "deploy/sample-tokens.yaml"


@pytest.fixture
def copy(site, tmp_path):
    """A copy of east's folder, to break."""
    return shutil.copytree(site.pki.webhook("east").parent, tmp_path / "east")


def edit(folder, old, new):
    path = folder / "webhook.kubeconfig"
    assert old in path.read_text()
    return write(path, path.read_text().replace(old, new))


def test_it_passes_on_the_files_from_init(site):
    report = Report(site.pki.webhook("east"), site.cluster.kubeconfig)
    assert not report.failed
    assert all(report[check] == "ok" for check in (
        "path", "identity", "client certificate", "CA", "connection", "server certificate", "review", "cache",
        "observe", "policy", "reach", "clock", "list", "watch")), report


def test_a_wrong_ca(copy, ca):
    write(copy / "ca.crt", ca.cert)
    report = Report(copy / "webhook.kubeconfig")
    assert report.failed == ["connection"] and "not signed by" in report.says("connection")


def test_a_wrong_host(tmp_path, ca):
    pair = ca.server("gate.example.com")
    with Process(tmp_path, "bootgate", [
            bootgate_binary(), "serve", f"--listen=127.0.0.1:{(port := free_port())}", f"--tokens=east={SAMPLES}",
            *tls_flags(pair.cert, pair.key, ca.cert)]) as server:
        server.until(lambda: '"listening"' in server.stderr())
        report = Report(webhook_kubeconfig(tmp_path / "webhook", f"https://127.0.0.1:{port}", ca, "east"))
    assert report.failed == ["connection"]
    assert all(text in report.says("connection") for text in ("127.0.0.1", "gate.example.com", "--renew --host"))


def test_another_clusters_certificate(site, copy):
    for name in ("client.crt", "client.key"):
        write(copy / name, site.pki.path / "clusters/west" / name)
    report = Report(copy / "webhook.kubeconfig")
    assert report.failed == ["identity", "review"]
    assert "bootgate://clusters/west" in report.says("identity") and "403" in report.says("review")


def test_a_client_certificate_from_another_ca(copy, ca):
    pair = ca.caller("east")
    write(copy / "client.crt", pair.cert)
    write(copy / "client.key", pair.key)
    report = Report(copy / "webhook.kubeconfig")
    assert report.failed == ["review"] and "--client-ca-file" in report.says("review")


def test_the_operators_certificate_works_but_is_too_strong(site, copy):
    write(copy / "client.crt", site.pki.operator().cert)
    write(copy / "client.key", site.pki.operator().key)
    report = Report(copy / "webhook.kubeconfig")
    assert not report.failed and report["identity"] == "warn"


def test_a_key_that_is_not_the_certificates(site, copy):
    write(copy / "client.key", site.pki.operator().key)
    assert Report(copy / "webhook.kubeconfig").failed == ["kubeconfig"]


def test_a_wrong_path_port_or_scheme(site, copy):
    assert Report(edit(copy, "/authenticate", "/authenticat")).failed == ["path"]
    edit(copy, "/authenticat", "/authenticate")
    report = Report(edit(copy, f":{site.pki.port}/", f":{free_port()}/"))
    assert report.failed == ["connection"] and "listening" in report.says("connection")
    report = Report(edit(copy, "https://", "http://"))
    assert len(report.failed) == 1 and "http" in report.says(report.failed[0])


def test_a_cluster_that_is_not_served(site):
    report = Report(site.pki.webhook("west"))
    assert report.failed == ["review"] and "404" in report.says("review")


@pytest.mark.parametrize("lifetime, grade", [(10 * DAY, "warn"), (-60, "FAIL")])
def test_expiry(tmp_path, ca, serve, lifetime, grade):
    server = ca.server(lifetime=10 * DAY)
    bootgate = serve("--tokens", SAMPLES, *tls_flags(server.cert, server.key, ca.cert), ca=ca)
    config = kubeconfig(f"{bootgate.url}/authenticate", ca.cert, inline(ca.caller("default", lifetime=lifetime)))
    report = Report(write(tmp_path / "webhook", config))
    assert (report["client certificate"], report["server certificate"], report["CA"]) == (grade, "warn", "ok")


def test_observe_mode(tmp_path, ca, serve):
    bootgate = serve("--tokens", SAMPLES, "--observe", ca=ca)
    report = Report(webhook_kubeconfig(tmp_path / "webhook", bootgate.url, ca, "default"))
    assert not report.failed and report["observe"] == "warn"


def test_a_policy_with_no_rule_for_this_cluster_is_a_warning(tmp_path):
    policy = write(tmp_path / "policy.yaml", "rules:\n- {clusters: [west], frozen: true}\n")
    pki = PkiFolder(tmp_path / "pki", free_port(), "east")
    with pki.serve("--tokens", f"east={SAMPLES}", "--policy", policy):
        report = Report(pki.webhook("east"))
    assert report["policy"] == "warn" and "no rule matches" in report.says("policy") and not report.failed


def test_the_policy_in_force_and_what_only_an_operator_sees(tmp_path):
    rules = "rules:\n- {clusters: [east], maxAge: 2h}\n- {clusters: [west], frozen: true}\n"
    policy, pki = write(tmp_path / "policy.yaml", rules), PkiFolder(tmp_path / "pki", free_port(), "east")
    with pki.serve("--tokens", f"east={SAMPLES}", "--policy", policy) as bootgate:
        assert Report(pki.webhook("east"), folder=pki.path)["reload"] == "ok"
        write(policy, "rules:\n- {clusters: [east], froze: true}\n")
        bootgate.await_event("reload-failed", kind="policy")

        report = Report(pki.webhook("east"))
        assert f"{hashlib.sha256(rules.encode()).hexdigest()}; rules for this cluster: 1" in report.says("policy")
        assert "maxAge" in report.says("rule") and "west" not in report.text and report["reload"] is None

        as_operator = kubeconfig(f"{bootgate.url}/clusters/east/authenticate", pki.cert, inline(pki.operator()))
        for report in (Report(pki.webhook("east"), folder=pki.path), Report(write(tmp_path / "webhook", as_operator))):
            assert not report.failed and report["reload"] == report["unmatched rule"] == "warn"
            assert str(policy) in report.says("reload") and "froze" in report.says("reload")
            assert 'line 3 matches no cluster: ["west"]' in report.says("unmatched rule")

        stranger = PkiFolder(tmp_path / "other", free_port(), "east")
        for folder, cause in [(tmp_path, "operator.crt"), (stranger.path, "401")]:
            report = Report(pki.webhook("east"), folder=folder)
            assert report.failed == ["operator"] and cause in report.says("operator")


def test_a_certificate_older_than_its_clusters_secret(tmp_path, api, ca, serve):
    api.cluster("blue")
    nowhere = kubeconfig(f"https://127.0.0.1:{free_port()}", ca.cert)
    for name, config in [("blue", api.config("blue")), ("down", nowhere)]:
        source = discovery_secret("secrets", "ns", name, config)
        source["metadata"]["creationTimestamp"] = timestamp()
        api.cluster("management").put(source)
    bootgate = serve("--discover=secrets", "--discover-kubeconfig", api.kubeconfig("management"), "--max-wait=0s",
                     ca=ca)
    bootgate.until(lambda: bootgate.clusters()["ns:blue"]["state"] == "live")

    webhook = webhook_kubeconfig(tmp_path / "blue", bootgate.url, ca, "ns:blue")
    report = Report(webhook)
    assert not report.failed and report["inventory"] == "warn" and "new certificate" in report.says("inventory")
    assert report["cache"] is None
    operator = ca.operator()
    write(tmp_path / "operator.crt", operator.cert)
    write(tmp_path / "operator.key", operator.key)
    assert Report(webhook, folder=tmp_path)["cache"] == "ok"
    assert Report(webhook_kubeconfig(tmp_path / "down", bootgate.url, ca, "ns:down")).failed == ["cache"]


def test_a_live_cache_that_is_throttled_says_so_here_and_in_status(tmp_path, api, ca, serve):
    api.cluster("east").on_probe = lambda exchange: exchange.fail(429)
    bootgate = serve("--kubeconfig", api.kubeconfig("east"), "--max-staleness", "6s", ca=ca)
    bootgate.until(lambda: "cause" in bootgate.clusters()["default"])
    report = Report(webhook_kubeconfig(tmp_path / "webhook", bootgate.url, ca, "default"))
    assert not report.failed and report["cache"] == "warn" and "FlowSchema" in report.says("cache")

    operator = ca.operator()
    row = command("status", "--server", bootgate.url, "--ca-file", ca.cert, "--cert-file", operator.cert,
                  "--key-file", operator.key).stdout.splitlines()[1]
    assert row.split()[:2] == ["default", "live"] and "throttles" in row


def test_missing_rbac_is_named_from_both_sides(site, tmp_path):
    cluster = site.cluster
    reader = write(tmp_path / "reader", cluster.config(inline(cluster.ca.client("patient"))))
    report = Report(cluster=reader)
    assert report.failed == ["list", "watch"]
    assert all(text in report.says("list") for text in ('"patient"', "forbidden", "kubectl -n kube-system create role"))

    pki = PkiFolder(tmp_path / "pki", free_port(), "east")
    with pki.serve("--kubeconfig", f"east={reader}"):
        report = Report(pki.webhook("east"))
    assert report.failed == ["cache"] and "403" in report.says("cache")

    cluster.kubectl("-n", "kube-system", "create", "role", "lister", "--verb=list", "--resource=secrets")
    cluster.kubectl("-n", "kube-system", "create", "rolebinding", "lister", "--role=lister", "--user=patient")
    until(lambda: Report(cluster=reader).failed == ["watch"])


def test_a_cluster_that_cannot_be_reached_or_refuses_the_credentials(site, tmp_path, ca):
    cluster, canary = site.cluster, "canary-credential-0123456789"
    for check, config in [("reach", kubeconfig(f"https://127.0.0.1:{free_port()}", ca.cert)),
                          ("reach", kubeconfig(cluster.url, ca.cert)),
                          ("reach", cluster.config({"token": canary})),
                          ("kubeconfig", cluster.config({"exec": {"command": "false"}}))]:
        report = Report(cluster=write(tmp_path / "config", config))
        assert report.failed == [check] and canary not in report.text


class SlowClock(Listener):
    """An API server whose clock is an hour behind, and which has nothing to say."""

    def converse(self, connection):
        request = b""
        while b"\r\n\r\n" not in request:
            request += connection.recv(4096) or b"\r\n\r\n"
        body = json.dumps({"apiVersion": "v1", "kind": "SecretList", "gitVersion": "v1.34.3\x1b[2J", "items": [],
                           "metadata": {"resourceVersion": "1"}})
        connection.sendall((f"HTTP/1.1 200 OK\r\nDate: {email.utils.formatdate(time.time() - 3600, usegmt=True)}\r\n"
                            f"Connection: close\r\nContent-Length: {len(body)}\r\n\r\n{body}").encode())


def test_clock_skew(tmp_path):
    with SlowClock() as server:
        report = Report(cluster=write(tmp_path / "config", kubeconfig(f"http://127.0.0.1:{server.port}")))
    assert report["clock"] == "FAIL" and "ahead" in report.says("clock") and "\x1b" not in report.text


def test_cluster_info_until_the_real_signer_has_signed_it(site, tmp_path):
    cluster, canary = site.cluster, "0canary123456789"
    cluster.create(token_secret(f"signme.{canary}"))
    assert Report(cluster=cluster.kubeconfig)["cluster-info"] == "warn"

    cluster.kubectl("-n", "kube-public", "create", "configmap", "cluster-info",
                    f"--from-literal=kubeconfig={yaml.dump(kubeconfig(cluster.url))}")
    cluster.kubectl("-n", "kube-public", "create", "role", "info", "--verb=get", "--resource=configmaps")
    cluster.call("POST", f"/apis/{RBAC}/v1/namespaces/kube-public/rolebindings", {
        "metadata": {"name": "info"}, "roleRef": {"kind": "Role", "name": "info"},
        "subjects": [{"kind": "User", "name": "system:anonymous"}]})
    try:
        report = until(lambda: (found := Report(cluster=cluster.kubeconfig)).failed and found)
        assert report.failed == ["cluster-info"] and "bootstrapsigner" in report.says("cluster-info")
        assert canary not in report.text
        with Process(tmp_path, "signer", [program("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}",
                                          "--secure-port=0", "--leader-elect=false",
                                          "--controllers=bootstrapsigner"]) as signer:
            signer.until(lambda: Report(cluster=cluster.kubeconfig)["cluster-info"] == "ok", interval=0.5)
    finally:
        cluster.kubectl("-n", "kube-public", "delete", "configmap", "cluster-info")


def test_the_api_servers_flags_where_it_can_see_them(site):
    cluster, pods = site.cluster, "/api/v1/namespaces/kube-system/pods"
    assert Report(cluster=cluster.kubeconfig)["built-in"] == "unknown"
    until(lambda: cluster.admin.answers("/api/v1/namespaces/kube-system/serviceaccounts/default"))
    good = site.pki.api_server_flags()
    for flags, grades in [(good, ("ok", "ok")),
                          ([*good, "--enable-bootstrap-token-auth"], ("warn", "ok")),
                          (["--enable-bootstrap-token-auth=true"], ("warn", "warn")),
                          (good[:2], ("ok", "warn")),
                          ([], ("ok", "FAIL"))]:
        create_api_server_pod(cluster, "kube-apiserver-one", flags)
        report = Report(cluster=cluster.kubeconfig)
        cluster.call("DELETE", f"{pods}/kube-apiserver-one")
        assert (report["built-in"], report["webhook flags"]) == grades, report
        assert grades[0] == "ok" or "policy stops nothing" in report.says("built-in")


def test_it_advises_turning_the_built_in_off_only_when_the_webhook_can_take_over(site, copy):
    cluster, pods = site.cluster, "/api/v1/namespaces/kube-system/pods"
    until(lambda: cluster.admin.answers("/api/v1/namespaces/kube-system/serviceaccounts/default"))

    def advised(webhook):
        return "token-auth=false" in Report(webhook, cluster.kubeconfig).text

    working, down = site.pki.webhook("east"), edit(copy, f":{site.pki.port}/", f":{free_port()}/")
    assert not advised(working)
    try:
        create_api_server_pod(cluster, "wired", [*site.pki.api_server_flags(), "--enable-bootstrap-token-auth"])
        assert advised(working) and not advised(down) and not advised(None)
        create_api_server_pod(cluster, "unwired", ["--enable-bootstrap-token-auth"])
        assert not advised(working)
    finally:
        cluster.call("DELETE", f"{pods}?labelSelector=component%3Dkube-apiserver")


def test_it_waits_for_a_bootgate_that_is_starting(tmp_path):
    pki = PkiFolder(tmp_path / "pki", free_port(), "east")
    assert Report(pki.webhook("east"), wait="1s").failed == ["connection"]
    argv = [bootgate_binary(), "doctor", "--webhook-kubeconfig", pki.webhook("east")]
    with Process(tmp_path, "doctor", argv) as doctor:
        doctor.until(lambda: "may still be starting" in doctor.stdout())
        with pki.serve("--tokens", f"east={SAMPLES}"):
            assert doctor.child.wait(30) == 0, doctor.stdout()


def test_it_needs_something_to_check():
    assert command("doctor").returncode == command("doctor", "--dir=pki", "--kubeconfig=east").returncode == 2
    assert command("doctor", "--kubeconfig=east", "--wait=soon").returncode == 2
