"""The real `kubeadm join`, which tries once, at the moments when a cache is behind."""
import contextlib
import functools
import time
from types import SimpleNamespace

import pytest
import yaml

from harness.client import GRANT
from harness.kubernetes import Cluster, Etcd, webhook_kubeconfig
from harness.node import unprivileged_node
from harness.objects import MISSING, TOKEN, kubeconfig, token_secret, write
from harness.pki import Authority
from harness.process import free_port, run
from harness.wait import together

pytestmark = pytest.mark.xdist_group("held-kubeadm")


def add_what_kubeadm_reads(cluster):
    configurations = {
        "kubeadm-config": ("ClusterConfiguration", {
            "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "ClusterConfiguration",
            "kubernetesVersion": cluster.call("GET", "/version")["gitVersion"].split("+")[0].split("-")[0]}),
        "kubelet-config": ("kubelet", {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"})}
    for name, (key, value) in configurations.items():
        cluster.call("POST", "/api/v1/namespaces/kube-system/configmaps",
                     {"metadata": {"name": name}, "data": {key: yaml.safe_dump(value)}})
    cluster.kubectl("create", "clusterrole", "join", "--verb=get", "--resource=configmaps")
    cluster.bind("join", "system:bootstrappers")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A cluster that asks the bootgate at `address`, and `join(token)`, which runs kubeadm against it once."""
    folder = tmp_path_factory.mktemp("held")
    ca, address = Authority(folder / "ca"), f"127.0.0.1:{free_port()}"
    with contextlib.ExitStack() as stack:
        webhook = webhook_kubeconfig(folder / "webhook", f"https://{address}", ca, "default")
        cluster = stack.enter_context(Cluster(folder, stack.enter_context(Etcd(folder)), webhook=webhook)).wait()
        add_what_kubeadm_reads(cluster)
        cluster.create(token_secret(TOKEN))

        node = stack.enter_context(unprivileged_node("kubeadm"))
        write(node.home / "discovery", cluster.config({})).chmod(0o644)

        def join(token):
            return run(node.home / "kubeadm", "join", "phase", "preflight", f"--discovery-file={node.home}/discovery",
                       f"--tls-bootstrap-token={token}", "--ignore-preflight-errors=all", "--node-name=localhost",
                       f"--cri-socket={node.no_runtime}", check=False, timeout=60, **node.options)

        yield SimpleNamespace(cluster=cluster, ca=ca, address=address, join=join)


def test_a_join_gets_in_the_moment_a_restarted_bootgate_listens(site, serve, tmp_path):
    # Its cluster is the last of a fleet, so it would be long in getting its turn.
    absent = kubeconfig(f"https://127.0.0.1:{free_port()}", site.cluster.ca.cert, {"token": "reader"})
    for number in range(2000):
        write(tmp_path / f"fleet/c{number}.json", absent)
    write(tmp_path / "fleet/default.yaml", site.cluster.kubeconfig)
    gate = serve("--kubeconfig-dir", tmp_path / "fleet", ca=site.ca, listen=site.address, ready=False)
    done = site.join(TOKEN)
    assert done.returncode == 0, done.stderr
    gate.until(lambda: gate.audit(answer="grant", caller="bootgate://clusters/default"))

    # The control: this phase of kubeadm does fail where its token is refused.
    done = site.join(MISSING)
    assert done.returncode == 1 and "Unauthorized" in done.stderr


def test_a_join_and_ten_replicas_get_in_the_moment_a_restarted_api_server_is_ready(site, serve):
    flags = ["--kubeconfig", site.cluster.kubeconfig, "--max-staleness=10s"]
    serve(*flags, ca=site.ca, listen=site.address)
    replicas = [serve(*flags, "--threads=1") for _ in range(10)]
    site.cluster.process.kill()
    # Long enough for every cache to go stale, and for every backoff to reach its ceiling.
    time.sleep(15)
    assert {replica.clusters()["default"]["state"] for replica in replicas} == {"stale"}
    site.cluster.start()
    site.cluster.wait()

    reviews = {number: functools.partial(replica.review, TOKEN) for number, replica in enumerate(replicas)}
    results = together({"join": lambda: site.join(TOKEN), **reviews})
    done = results.pop("join").result()
    assert done.returncode == 0, done.stderr
    assert [result.result().verdict for result in results.values()] == [GRANT] * 10
