"""Failed joins in a real cluster with tokencleaner and bootstrapsigner, explained by two replicas."""
import contextlib
import json
import re
from types import SimpleNamespace

import pytest
import yaml

from harness.bootgate import Bootgate, command
from harness.kubernetes import Cluster, Etcd, webhook_kubeconfig
from harness.node import unprivileged_node
from harness.objects import secret_name, timestamp, token_secret, write
from harness.pki import Authority
from harness.process import Process, free_port, run
from harness.programs import REPO, program
from harness.wait import until

pytestmark = pytest.mark.xdist_group("explain-real")
SECRET = "canary7qz9x4kw2m"
MANUAL = (REPO / "docs/explain.md").read_text()
CLUSTER_INFO = "/api/v1/namespaces/kube-public/configmaps/cluster-info"


def publish_cluster_info(cluster):
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [{**cluster.config({})["clusters"][0], "name": ""}]}
    until(lambda: cluster.admin.answers("/api/v1/namespaces/kube-public"))
    cluster.call("POST", CLUSTER_INFO.rpartition("/")[0],
                 {"metadata": {"name": "cluster-info"}, "data": {"kubeconfig": yaml.safe_dump(config)}})
    cluster.kubectl("create", "clusterrole", "info", "--verb=get", "--resource=configmaps",
                    "--resource-name=cluster-info")
    cluster.bind("info", "system:unauthenticated")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The API server calls the first replica. `explain` asks both."""
    folder = tmp_path_factory.mktemp("explain")
    ca, address = Authority(folder / "ca"), f"127.0.0.1:{free_port()}"
    with contextlib.ExitStack() as stack:
        webhook = webhook_kubeconfig(folder / "webhook", f"https://{address}", ca, "east")
        cluster = stack.enter_context(Cluster(folder, stack.enter_context(Etcd(folder)), webhook=webhook)).wait()
        publish_cluster_info(cluster)
        stack.enter_context(Process(folder, "kube-controller-manager", [
            program("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}", "--secure-port=0",
            "--controllers=tokencleaner,bootstrapsigner", "--leader-elect=false"]))
        policy = write(folder / "policy.yaml", {"rules": [{"clusters": ["east"], "requireExpiration": True}]})
        flags = ["--kubeconfig", f"east={cluster.kubeconfig}", "--policy", policy]
        replicas = [stack.enter_context(Bootgate(folder, *flags, ca=ca, listen=listen))
                    for listen in [address, "127.0.0.1:0"]]
        operator = ca.operator()

        def explain(*args, **options):
            done = command("explain", "east", *args, *(f"--server={replica.url}" for replica in replicas),
                           "--ca-file", ca.cert, "--cert-file", operator.cert, "--key-file", operator.key, **options)
            assert done.returncode == 0, done.stderr
            assert SECRET[:10] not in (done.stdout + done.stderr).lower()
            return done.stdout

        yield SimpleNamespace(cluster=cluster, replicas=replicas, explain=explain)


@pytest.fixture
def node(stack):
    return stack.enter_context(unprivileged_node("kubeadm", "kubelet"))


def kubeadm_error(site, node, token):
    write(node.home / "join.yaml", {
        "apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration", "timeouts": {"discovery": "2s"},
        "nodeRegistration": {"name": "localhost", "criSocket": node.no_runtime},
        "discovery": {"bootstrapToken": {"token": token, "unsafeSkipCAVerification": True,
                                         "apiServerEndpoint": site.cluster.url.removeprefix("https://")}},
    }).chmod(0o644)
    done = run(node.home / "kubeadm", "join", "phase", "preflight", "--config=join.yaml",
               "--ignore-preflight-errors=all", check=False, timeout=60, **node.options)
    assert done.returncode != 0
    return done.stderr


def await_kubelet_line(site, node, token, words, *flags):
    write(node.home / "bootstrap", site.cluster.config({"token": token})).chmod(0o644)
    with Process(site.cluster.folder, "kubelet", [
            node.home / "kubelet", "--bootstrap-kubeconfig=bootstrap", f"--kubeconfig={node.home}/kubeconfig",
            f"--cert-dir={node.home}/pki", f"--root-dir={node.home}/root", "--address=127.0.0.1",
            f"--container-runtime-endpoint={node.no_runtime}", *flags], **node.options) as kubelet:
        kubelet.until(lambda: words in kubelet.stderr(), 30, words)
    assert words in MANUAL


def create(site, token_id, lifetime=3600):
    """Makes a token, and waits until both replicas have seen it."""
    token = f"{token_id}.{SECRET}"
    site.cluster.create(token_secret(token, {"expiration": lifetime and timestamp(lifetime)}))
    for replica in site.replicas:
        replica.until(lambda: "created" in replica.get(f"/clusters/east/tokens/{token_id}").json)
    return token


def await_cleaning(site, token):
    for replica in site.replicas:
        replica.until(lambda: "deleted" in replica.get(f"/clusters/east/tokens/{token[:6]}").json)
    assert site.cluster.admin.get(f"/api/v1/namespaces/kube-system/secrets/{secret_name(token)}").status == 404
    return token


def await_signature(site, token):
    until(lambda: f"jws-kubeconfig-{token[:6]}" in site.cluster.call("GET", CLUSTER_INFO)["data"], 60)
    return token


def causes(site):
    return json.loads(site.explain("-o", "json"))["causes"]


def test_a_token_that_is_born_expired_is_the_first_cause_though_it_is_never_reviewed(site):
    assert "never-called" in [cause["cause"] for cause in causes(site)]
    await_cleaning(site, create(site, "unseen", -3600))
    first = causes(site)[0]
    assert (first["cause"], first["ids"], first["reviews"]) == ("born-expired", ["unseen"], 0)
    assert "slow clock" in site.explain("unseen")


FAILED_JOINS = {
    "expired and cleaned away": ("expired-and-deleted", lambda site: await_cleaning(site, create(site, "lapsed", 3))),
    "born expired": ("born-expired", lambda site: await_cleaning(site, create(site, "behind", -3600))),
    "wrong secret": ("wrong-secret", lambda site: create(site, "mistyp")[:-1] + "0"),
    "unknown ID": ("not-found", lambda site: f"nobody.{SECRET}"),
    "capitals": ("not-bootstrap-token", lambda site: create(site, "shouts")[:7] + SECRET.upper()),
    "cut short": ("not-bootstrap-token", lambda site: create(site, "cutoff")[:-1]),
    "refused by policy": ("policy-no-expiration", lambda site: create(site, "always", None)),
}


@pytest.mark.parametrize("kind", FAILED_JOINS)
def test_the_clusters_name_is_enough_to_find_the_cause(site, kind):
    wanted, make_token = FAILED_JOINS[kind]
    earlier = {cause["cause"]: cause["reviews"] for cause in causes(site)}
    token = make_token(site)
    # Causes are ordered by the second of their last review.
    started = timestamp()
    until(lambda: timestamp() > started)
    assert site.cluster.whoami(token) is None
    assert site.replicas[1].review(token, "east").answer == "skip"

    first, *others = causes(site)
    assert (first["cause"], first["ids"][0]) == (wanted, token[:6])
    assert first["reviews"] == earlier.get(wanted, 0) + 2
    assert not [cause for cause in others if token[:6] in cause["ids"] or cause["cause"] == "never-called"]
    assert re.search(rf"^1\. .*\({wanted}\)", site.explain(), re.M)


def test_the_manual_lists_what_kubeadm_prints(site, node):
    good = await_signature(site, create(site, "signed"))
    mistyped = good[:-1] + "0"
    for token, error in {
        f"absent.{SECRET}": "could not find a JWS signature in the cluster-info ConfigMap for token ID",
        mistyped: "failed to verify JWS signature of received cluster info object",
        good[:-1]: "the bootstrap token is invalid",
        await_signature(site, create(site, "policy", None)): "failed to get config map: Unauthorized",
        good: 'configmaps "kubeadm-config" is forbidden',
    }.items():
        assert error in kubeadm_error(site, node, token) and error in MANUAL

    # The mistyped secret reached no review, so only --check-secret can find it.
    assert "wrong-secret" not in site.explain("signed")
    assert "(wrong-secret)" in site.explain("-", "--check-secret", input=mistyped + "\n")


def test_the_manual_lists_what_the_kubelet_prints(site, node):
    await_kubelet_line(site, node, f"absent.{SECRET}", "the server has asked for the client to provide credentials")
    token = create(site, "kublet")
    await_kubelet_line(site, node, token, "cannot create certificate signing request")
    site.cluster.bind("system:node-bootstrapper", "system:bootstrappers")
    until(lambda: "yes" in site.cluster.kubectl("auth", "can-i", "create", "csr", "--as=a",
                                                "--as-group=system:bootstrappers", check=False))
    await_kubelet_line(site, node, token, "Waiting for client certificate to be issued", "-v=2")
