"""A real API server that loses etcd, stands behind a buffering nginx, or throttles bootgate."""
import contextlib
import socket
import threading
import time

import pytest

from harness.bootgate import command
from harness.client import GRANT, NOT_FOUND, STALE, Client, tls_context
from harness.kubernetes import Cluster, Etcd
from harness.listener import Listener
from harness.objects import MISSING, inline, kubeconfig, numbered_token, secret_name, token_secret, write
from harness.process import Process, free_port, run
from harness.programs import program
from harness.wait import until
from install.doctor import Report

pytestmark = pytest.mark.xdist_group("freshness")
FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


class Relay(Listener):
    """Passes TCP to a loopback port. While `passing` is clear, connections stay open and nothing crosses."""

    def __init__(self, url):
        self.target = ("127.0.0.1", int(url.rpartition(":")[2]))
        self.passing = threading.Event()
        self.passing.set()
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.passing.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def converse(self, connection):
        with socket.create_connection(self.target) as upstream:
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._copy, args=[upstream, connection], daemon=True).start()
            self._copy(connection, upstream)


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as started:
        yield started


@pytest.fixture(scope="module")
def relay(etcd):
    with Relay(etcd.url) as started:
        yield started


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, relay):
    with Cluster(tmp_path_factory.mktemp("cluster"), relay) as started:
        yield started.wait()


def status_row(gate):
    done = command("status", "--server", gate.url)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[1]


def test_a_token_deleted_behind_a_cut_to_etcd_is_not_granted_past_max_staleness(etcd, relay, cluster, serve):
    kept, doomed = map(numbered_token, range(2))
    for token in (kept, doomed):
        cluster.create(token_secret(token))
    gate = serve("--kubeconfig", cluster.kubeconfig, "--max-staleness", "3s", "--max-wait", "0s")
    gate.await_review(doomed, None, "grant")

    relay.passing.clear()
    try:
        past_the_bound = time.monotonic() + 3.2
        run(program("etcdctl"), f"--endpoints={etcd.url}", "del", f"/test/secrets/kube-system/{secret_name(doomed)}")
        time.sleep(max(0, past_the_bound - time.monotonic()))
        assert cluster.admin.answers("/version")
        # The API server still ends watches cleanly, and none of them may bring the cache back.
        for _ in range(10):
            assert gate.review(doomed).verdict == STALE
            time.sleep(0.2)
        assert "stale" in status_row(gate)
    finally:
        relay.passing.set()
    gate.await_review(kept, None, "grant")
    gate.await_review(doomed, None, "not-found", timeout=5)


@pytest.fixture
def behind_nginx(cluster, stack, tmp_path):
    """Starts nginx before the API server with the given directives, and returns a kubeconfig that calls it."""
    def start(directives=""):
        port = free_port()
        folder = tmp_path / f"nginx-{port}"
        folder.mkdir()
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = write(folder / "nginx.conf", f"""
            daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
            http {{ access_log off; {temporary}
                server {{ listen 127.0.0.1:{port};
                    location / {{ proxy_pass {cluster.url}; {directives}
                        proxy_ssl_certificate {cluster.admin_pair.cert};
                        proxy_ssl_certificate_key {cluster.admin_pair.key}; }} }} }}""")
        nginx = stack.enter_context(Process(folder, "nginx", [program("nginx"), "-e", "stderr", "-c", config]))
        url = f"http://127.0.0.1:{port}"
        nginx.until(lambda: Client(url).answers("/version"))
        return write(folder / "kubeconfig", kubeconfig(url))
    return start


def test_behind_a_buffering_nginx_the_cache_is_not_live_and_a_new_token_is_granted(cluster, behind_nginx, serve):
    token = numbered_token(10)
    gate = serve("--kubeconfig", behind_nginx())
    assert "proxy_buffering off" in status_row(gate)

    cluster.create(token_secret(token))
    assert gate.clusters()["default"]["state"] == "interrupted"
    assert gate.review(token).verdict == GRANT
    assert gate.until(lambda: gate.audit(answer="grant"))[0]["held"] is True
    assert gate.review(MISSING).verdict == NOT_FOUND
    assert not gate.events("cluster-state", state="live")


def test_doctor_names_a_buffering_nginx_and_its_remedy_works(behind_nginx, serve):
    report = Report(cluster=behind_nginx())
    assert report["watch"] == "FAIL" and "proxy_buffering off" in report.says("watch")

    mended = behind_nginx("proxy_buffering off;")
    assert Report(cluster=mended)["watch"] == "ok"
    serve("--kubeconfig", mended).await_event("cluster-state", state="live")


def give_one_seat(cluster, user):
    """Puts a user's requests in a priority level that runs one at a time, and refuses the rest."""
    level = cluster.call("POST", f"{FLOW_CONTROL}/prioritylevelconfigurations", {
        "metadata": {"name": user},
        "spec": {"type": "Limited", "limited": {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0,
                                                "limitResponse": {"type": "Reject"}}}})
    cluster.call("POST", f"{FLOW_CONTROL}/flowschemas", {
        "metadata": {"name": user},
        "spec": {"priorityLevelConfiguration": {"name": user}, "matchingPrecedence": 500, "rules": [{
            "subjects": [{"kind": "User", "user": {"name": user}}],
            "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}]}]}})
    return level["metadata"]["uid"]


@contextlib.contextmanager
def seat_taken(cluster, pair):
    """A request keeps its seat while the API server waits for its body, and `100 Continue` says that it does."""
    def take():
        plain = socket.create_connection(("127.0.0.1", cluster.admin.url.port), timeout=10)
        connection = tls_context(cluster.ca.cert, pair).wrap_socket(plain, server_hostname="127.0.0.1")
        connection.sendall(b"POST /api/v1/namespaces/default/configmaps HTTP/1.1\r\nHost: test\r\n"
                           b"Content-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n")
        if connection.recv(4096).startswith(b"HTTP/1.1 100"):
            return connection
        connection.close()

    with until(take):
        yield


def test_throttling_by_priority_and_fairness_is_named_and_loses_no_token(cluster, serve, tmp_path):
    token, later = map(numbered_token, range(20, 22))
    cluster.create(token_secret(token))
    cluster.bind("cluster-admin", "readers")
    level = give_one_seat(cluster, "reader")
    pair = cluster.ca.client("reader", ["readers"])
    reader = Client(cluster.url, cluster.ca.cert, pair)

    def is_in_force():
        reply = reader.get("/api/v1/namespaces/default/configmaps")
        return reply.status == 200 and reply.headers["X-Kubernetes-PF-PriorityLevel-UID"] == level

    until(is_in_force)
    config = write(tmp_path / "reader", cluster.config(inline(pair)))
    gate = serve("--kubeconfig", config, "--max-staleness", "8s")
    gate.await_event("cluster-state", state="live")

    with seat_taken(cluster, pair):
        report = Report(cluster=config)
        assert (report["list"], report["watch"]) == ("FAIL", "FAIL")
        assert all(text in report.says("list") for text in ("throttled", "429", "FlowSchema"))
        gate.until(lambda: "429" in status_row(gate), 10, interval=0.3)
        assert gate.review(token).verdict == GRANT
        cluster.create(token_secret(later))
    assert gate.review(later).verdict == GRANT
    gate.until(lambda: gate.clusters()["default"]["state"] == "live", 10)
