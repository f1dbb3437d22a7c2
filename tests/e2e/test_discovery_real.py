"""Discovery from a real management cluster."""
import re
import select
import socket
import ssl
import time

import pytest

from harness.client import GRANT, NOT_FOUND
from harness.listener import Listener
from harness.objects import (MISSING, OTHER, TOKEN, b64, discovery_secret, inline, kubeconfig, mount, secret,
                             token_secret, write)
from harness.pki import Pair
from harness.shims import moved_folder
from harness.traffic import Traffic
from harness.wait import during, until

pytestmark = pytest.mark.xdist_group("discovery")


@pytest.fixture
def namespace(cluster):
    return cluster.call("POST", "/api/v1/namespaces", {"metadata": {"generateName": "tenants-"}})["metadata"]["name"]


@pytest.fixture
def discover(cluster, serve):
    return lambda preset, *flags: serve("--discover", preset, "--discover-kubeconfig", cluster.kubeconfig, *flags)


@pytest.mark.parametrize("preset", ["cluster-api", "kamaji", "secrets"])
def test_add_rotate_and_delete_take_effect_within_2_s(cluster, namespace, api, discover, preset, record_property):
    gate, name, tenant, delays = discover(preset), f"{namespace}:blue", api.cluster("blue", TOKEN), {}

    def entry(user):
        return discovery_secret(preset, namespace, "blue", api.config("blue", inline(api.ca.client(user))))

    def timed(step, effect):
        started = time.monotonic()
        gate.until(effect, 10, step, 0.01)
        delays[step] = time.monotonic() - started

    gate.await_review(TOKEN, name, 404)
    created = cluster.create(entry("first"))
    timed("add", lambda: gate.review(MISSING, name).verdict == NOT_FOUND)
    assert gate.review(TOKEN, name).verdict == GRANT

    with Traffic(lambda: gate.review(MISSING, name), NOT_FOUND, interval=0.002):
        cluster.replace(entry("second"))
        timed("rotate", lambda: [watch.user for watch in tenant.watching()] == ["second"])

    cluster.delete(created["metadata"]["name"], namespace)
    timed("delete", lambda: gate.review(TOKEN, name).status == 404)
    until(lambda: not tenant.watching(), what="the tenant's watch to close")
    record_property("seconds", delays)
    assert max(delays.values()) < 2


def test_another_clusters_certificate_with_a_wrong_key_gets_nothing(cluster, namespace, discover):
    cluster.create(token_secret(OTHER))
    cluster.create(discovery_secret("secrets", namespace, "owner", cluster.config(inline(cluster.admin_pair))))
    gate = discover("secrets", "--discover-namespace", namespace, "--max-staleness", "3s")
    gate.await_review(OTHER, f"{namespace}:owner", "grant")

    mismatched = Pair(cluster.admin_pair.cert, cluster.ca.client("stranger").key)
    users = {"wrong-key": inline(mismatched), "junk-key": {**inline(mismatched), "client-key-data": b64("junk")}}
    for name, user in users.items():
        cluster.create(discovery_secret("secrets", namespace, name, cluster.config(user)))
    gate.await_event("reload-failed", count=2)
    # The owner renews its watch several times meanwhile, leaving its connection free to be borrowed.
    for _ in during(3):
        for name in users:
            assert gate.review(OTHER, f"{namespace}:{name}").answer in ("failure", 404)
    assert gate.review(OTHER, f"{namespace}:owner").verdict == GRANT


@pytest.mark.parametrize("selector, chosen", [
    ("tier=gold", "a"), ("tier == gold", "a"), ("tier!=gold", "bc"), ("tier in (gold, iron)", "ab"),
    ("tier notin (iron),example.com/rank", "a"), ("!tier", "c"), ("example.com/rank>5", "b"),
    ("example.com/rank<5,tier", "a"), ("empty=", "c")])
def test_a_selector_narrows_the_preset(cluster, namespace, api, discover, selector, chosen):
    api.cluster("tenant")
    for name, labels in {"a": {"tier": "gold", "example.com/rank": "1"}, "c": {"empty": ""},
                         "b": {"tier": "iron", "example.com/rank": "9"}}.items():
        cluster.create(discovery_secret("secrets", namespace, name, api.config("tenant"), labels))
    outsider = discovery_secret("secrets", namespace, "outsider", api.config("tenant"))
    cluster.create({**outsider, "metadata": {**outsider["metadata"], "labels": {"tier": "gold"}}})
    gate = discover("secrets", "--discover-namespace", namespace, "--discover-selector", selector)
    assert sorted(gate.clusters()) == [f"{namespace}:{name}" for name in chosen]


def test_a_secret_that_loses_its_label_loses_its_cluster(cluster, namespace, api, discover):
    api.cluster("tenant", TOKEN)
    cluster.create(discovery_secret("secrets", namespace, "tenant", api.config("tenant")))
    gate = discover("secrets", "--discover-namespace", namespace)
    gate.await_review(TOKEN, f"{namespace}:tenant", "grant")
    cluster.replace(secret("tenant", {}, namespace))
    assert gate.await_review(TOKEN, f"{namespace}:tenant", 404).json["kind"] == "Status"


def test_in_a_pod_the_service_account_serves_tokens_and_discovery(cluster, namespace, api, serve, tmp_path):
    role = "secret-reader"
    cluster.kubectl("create", "clusterrole", role, "--verb=list,watch", "--resource=secrets")
    cluster.bind(role, f"system:serviceaccounts:{namespace}")
    cluster.kubectl("create", "serviceaccount", "bootgate", "-n", namespace)
    cluster.create(token_secret(TOKEN))
    api.cluster("tenant", OTHER)
    cluster.create(discovery_secret("secrets", namespace, "tenant", api.config("tenant")))
    account = tmp_path / "account"
    mount(account, {"ca.crt": cluster.ca.cert, "token": "revoked"})

    pod = moved_folder(tmp_path, "/var/run/secrets/kubernetes.io/serviceaccount", account,
                       KUBERNETES_SERVICE_HOST="127.0.0.1", KUBERNETES_SERVICE_PORT=cluster.url.split(":")[-1])
    gate = serve("--in-cluster=home", "--discover", "secrets", "--discover-namespace", namespace, ready=False, **pod)
    assert "401" in gate.review(TOKEN, "home").json["status"]["error"]
    assert gate.get("/readyz").status == 503

    issued = cluster.kubectl("create", "token", "bootgate", "-n", namespace)
    mount(account, {"ca.crt": cluster.ca.cert, "token": issued})
    gate.until(lambda: gate.get("/readyz").status == 200, 20, "readiness")
    gate.await_review(TOKEN, "home", "grant")
    gate.await_review(OTHER, f"{namespace}:tenant", "grant")


class Recorder(Listener):
    """Relays plain HTTP on loopback to a cluster. `replies` holds all that it sent, for each connection."""

    def __init__(self, cluster):
        self.cluster, self.replies = cluster, []
        super().__init__()

    def converse(self, connection):
        context = ssl.create_default_context(cafile=self.cluster.ca.cert)
        plain = socket.create_connection(("127.0.0.1", int(self.cluster.url.split(":")[-1])))
        reply = bytearray()
        self.replies.append(reply)
        with context.wrap_socket(plain, server_hostname="127.0.0.1") as upstream:
            while True:
                for source in select.select([connection, upstream], [], [])[0]:
                    data = source.recv(65536)
                    if not data:
                        return
                    if source is upstream:
                        reply += data
                    (connection if source is upstream else upstream).sendall(data)


def test_cluster_api_downloads_no_secret_but_the_kubeconfigs(cluster, namespace, api, serve, stack, tmp_path):
    cluster.kubectl("create", "role", "reader", "--verb=list,watch", "--resource=secrets", "-n", namespace)
    cluster.kubectl("create", "serviceaccount", "bootgate", "-n", namespace)
    cluster.kubectl("create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={namespace}:bootgate",
                    "-n", namespace)
    user = {"token": cluster.kubectl("create", "token", "bootgate", "-n", namespace).strip()}
    private = "private material"

    def create_cluster(name):
        api.cluster(name, TOKEN)
        entry = discovery_secret("cluster-api", namespace, name, api.config(name))
        for other in ["ca", "worker-0", "user-kubeconfig"]:
            cluster.create(secret(f"{name}-{other}", {"value": private}, namespace, labels=entry["metadata"]["labels"]))
        return cluster.create(entry)["data"]["value"].encode()

    recorder = stack.enter_context(Recorder(cluster))
    path = write(tmp_path / "management.yaml", kubeconfig(f"http://127.0.0.1:{recorder.port}", user=user))
    listed = create_cluster("listed")
    gate = serve("--discover", "cluster-api", "--discover-kubeconfig", path, "--discover-namespace", namespace,
                 "--max-staleness", "3s")
    watched = create_cluster("watched")
    for name in ["listed", "watched"]:
        gate.await_review(TOKEN, f"{namespace}:{name}", "grant")
    until(lambda: b"".join(recorder.replies).count(b'"SecretList"') > 2, what="a probe")
    wire = re.sub(rb"\r\n[0-9a-f]+\r\n", b"", b"".join(recorder.replies))
    assert b"listed-ca" in wire and b"watched-ca" in wire and b64(private).encode() not in wire
    assert (wire.count(listed), wire.count(watched)) == (1, 1)
    assert not gate.events("discovery-state", state="interrupted")
