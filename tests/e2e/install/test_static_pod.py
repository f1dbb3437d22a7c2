"""The static pod of a kubeadm control-plane node, staged under a folder that stands for the node's root."""
import hashlib
import os
import re
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from harness.admission import KUBELET_SIGNER, node_request
from harness.client import Client
from harness.kubernetes import Cluster, Etcd
from harness.objects import MISSING, TOKEN, b64, inline, kubeconfig, timestamp, token_secret, write
from harness.process import free_port, run
from harness.programs import REPO, program
from harness.wait import until

from .containers import CONFINED, IMAGE
from .doctor import Report
from .kubeadm import api_server_pod, kubeadm_phase, webhook_flags
from .manual import blocks, search_path
from .static_pods import StaticPods
from .stored import STORED, stored_node

FOLDER = REPO / "deploy/static-pod"
CONFIGURATION = yaml.safe_load((FOLDER / "kubeadm.yaml").read_text())
BASE = "etc/kubernetes/bootgate"
MANIFEST = "etc/kubernetes/manifests/bootgate.yaml"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="bootgate-node needs root, so it is NOT tested")


def bootgate_node(*args, env=None, **options):
    return run(FOLDER / "bootgate-node", *args, env={"PATH": search_path(), **(env or {})}, **options)


def administer(cluster, *args, **options):
    return bootgate_node(*args, env={"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.folder)}, **options)


def write_cluster_pki(folder, ca):
    write(folder / "cluster-pki/ca.crt", ca.cert)
    write(folder / "cluster-pki/ca.key", ca.key)


def on_node(root, *args, **options):
    return bootgate_node(*args, "--root", root, "--cluster-pki", root.parent / "cluster-pki", **options)


def container_of(root):
    return yaml.safe_load((root / MANIFEST).read_text())["spec"]["containers"][0]


def create_mirror(cluster, pod):
    mirror = {**pod, "metadata": {**pod["metadata"], "annotations": {"kubernetes.io/config.mirror": "1"}},
              "spec": {**pod["spec"], "nodeName": "cp-1"}}
    cluster.call("POST", "/api/v1/namespaces/kube-system/pods?fieldValidation=Strict", mirror)


def test_kubeadm_renders_the_flags_and_the_mount(tmp_path):
    pod = api_server_pod(tmp_path, CONFIGURATION)
    assert f"--admission-control-config-file=/{BASE}/admission.yaml" in pod["spec"]["containers"][0]["command"]
    flags = webhook_flags(pod, "")
    webhook = "/etc/kubernetes/bootgate/pki/clusters/default/webhook.kubeconfig"
    assert f"--authentication-token-webhook-config-file={webhook}" in flags


def test_the_manual_shows_the_entries_that_are_tested():
    page = re.sub(r"(?m)^   ", "", (REPO / "docs/kubeadm.md").read_text())
    first, last = (yaml.safe_load(body) for language, body in blocks(page) if language == "yaml")
    first["apiServer"]["extraArgs"] += last
    assert first["apiServer"] == CONFIGURATION["apiServer"]


@pytest.mark.parametrize("flags", [["stage"], ["stage", '--image=a"b'], ["stage", "--image=a", "--port=80"],
                                   ["stage", "--image=a", "--node=a/O=system:masters"], ["renew", "--image=a"],
                                   ["stage", "--image=a", "--api-server=http://127.0.0.1"], ["begin"],
                                   ["gate"], ["role"], ["renew", "--policy=a"]], ids=" ".join)
def test_bad_arguments_are_usage_errors_and_write_nothing(tmp_path, flags):
    done = bootgate_node(*flags, "--root", tmp_path, check=False)
    assert done.returncode == 2 and not list(tmp_path.iterdir())


@pytest.fixture
def node(ca, tmp_path):
    write_cluster_pki(tmp_path, ca)
    on_node(tmp_path / "cp-1", "stage", "--image=one", "--port=10444", "--policy", STORED / "policy.yaml")
    return tmp_path / "cp-1"


@as_root
def test_settings_outlast_upgrades_and_reach_a_new_node(node, tmp_path):
    write(node / BASE / "pod/deny", "# nobody\n").chmod(0o600)
    write(node / BASE / "flags", "\ufeff" + (node / BASE / "flags").read_text() +
          ' --threads 1 # small\r\n--deny-callers="/etc/bootgate/deny"')
    write(node / MANIFEST, (node / MANIFEST).read_text().replace("- serve\n", "- serve\n        - --observe\n"))
    digest = hashlib.sha256((STORED / "policy.yaml").read_bytes()).hexdigest()
    assert digest in on_node(node, "stage", "--image=two").stdout
    args = container_of(node)["args"]
    assert {"--policy=/etc/bootgate/policy.yaml", "--threads=1", "--deny-callers=/etc/bootgate/deny", "--observe",
            "--listen=127.0.0.1:10444"} <= set(args) and "--threads=2" not in args

    new = tmp_path / "cp-2"
    assert digest in on_node(new, "stage", "--from", node).stdout
    assert container_of(new) == container_of(node) and container_of(new)["image"] == "two"
    for name, is_same in [("policy.yaml", True), ("deny", True), ("server.key", False), ("ca.crt", False)]:
        copy = new / BASE / "pod" / name
        assert (copy.read_bytes() == (node / BASE / "pod" / name).read_bytes()) == is_same
        assert copy.stat().st_gid == 65532 and copy.stat().st_mode & 0o040

    write(node / BASE / "flags", "")
    assert "Policy: none" in on_node(node, "stage").stdout and "--observe" not in container_of(node)["args"]


@as_root
@pytest.mark.parametrize("line, advice", [
    ("--policy=/etc/bootgate/absent.yaml", "put the file in"), ("--deny-callers=deny.txt", "put the file in"),
    ("--policy=/etc/bootgate/ca.crt", "ca.crt"), ("--polcy=a", "unknown flag"), ("--listen=:80", "twice"),
    ("observe", "is not --NAME")])
def test_flags_that_would_stop_the_pod_are_refused(node, line, advice):
    before = (node / MANIFEST).read_text()
    write(node / BASE / "flags", line)
    done = on_node(node, "stage", "--image=two", check=False)
    assert (done.returncode, (node / MANIFEST).read_text()) == (1, before) and advice in done.stderr


def stopped_cluster(stack, folder):
    cluster = stack.enter_context(Cluster(folder / "cluster", stack.enter_context(Etcd(folder / "etcd"))))
    cluster.process.kill()
    write_cluster_pki(folder, cluster.ca)
    return cluster


def restart_as_kubeadm_would(cluster, folder, root):
    """Gives the API server kubeadm's serving certificate, which doesn't name 127.0.0.1, and kubeadm's flags."""
    pki = folder / "cluster-pki"
    kubeadm_phase(folder, {"certificatesDir": str(pki)}, "certs", "apiserver")
    cluster.argv += [f"--tls-cert-file={pki}/apiserver.crt", f"--tls-private-key-file={pki}/apiserver.key",
                     *webhook_flags(api_server_pod(folder, CONFIGURATION), root)]
    cluster.admin.context.check_hostname = False
    write(cluster.kubeconfig,
          kubeconfig(cluster.url, cluster.ca.cert, inline(cluster.admin_pair), {"tls-server-name": "kubernetes"}))
    cluster.start()
    cluster.wait()


@pytest.mark.xdist_group("image")
def test_the_staged_pod_authenticates_and_is_renewed_in_place(podman, stack, tmp_path):
    cluster = stopped_cluster(stack, tmp_path)
    root, port = tmp_path / "node", free_port()
    base = root / BASE
    place = ["--root", root, "--cluster-pki", tmp_path / "cluster-pki", "--node=cp-1"]
    bootgate_node("stage", "--image", IMAGE, "--port", port, "--api-server", cluster.url, *place)
    restart_as_kubeadm_would(cluster, tmp_path, root)
    administer(cluster, "role")

    reader = base / "pod/reader.kubeconfig"
    assert sorted(path.name for path in reader.parent.iterdir()) == ["ca.crt", reader.name, "server.crt", "server.key"]
    assert not any(path.stat().st_mode & 0o007 for path in [base, *reader.parent.iterdir()])
    for verb, namespace, allowed in [("watch", "kube-system", "yes"), ("create", "kube-system", "no"),
                                     ("list", "default", "no")]:
        assert cluster.kubectl(f"--kubeconfig={reader}", "auth", "can-i", verb, "secrets", "-n", namespace,
                               check=False).strip() == allowed

    pod = yaml.safe_load((root / MANIFEST).read_text())
    create_mirror(cluster, pod)
    source = pod["spec"]["volumes"][0]["hostPath"]
    source["path"] = f"{root}{source['path']}"
    container = stack.enter_context(podman.play(pod))
    probe = pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]
    until(lambda: Client(f"https://{probe['host']}:{probe['port']}", base / "pki/ca.crt").answers(probe["path"]), 30,
          lambda: podman.logs(container))
    assert podman.confinement(container) == {**CONFINED, "user": 65529}

    def joins(token):
        cluster.create(token_secret(token))
        return until(lambda: cluster.review(token).get("authenticated"), 10, lambda: podman.logs(container))

    assert joins("before.0123456789abcdef")
    assert not Report(base / "pki/clusters/default/webhook.kubeconfig", reader).failed

    old_reader, old_server = reader.read_text(), ssl.get_server_certificate(("127.0.0.1", port))
    bootgate_node("renew", *place)
    assert reader.read_text() != old_reader and cluster.url in reader.read_text()
    until(lambda: ssl.get_server_certificate(("127.0.0.1", port)) != old_server, interval=0.2)
    until(lambda: any('"reloaded"' in line and reader.name in line for line in podman.logs(container).splitlines()))
    assert joins("afters.0123456789abcdef")
    assert not Report(base / "pki/clusters/default/webhook.kubeconfig", reader).failed


def admission_flag(root):
    """The API server here has no mounts, so the path in its admission file is followed to the node's root."""
    folder = root / BASE / "pki/clusters/default"
    text = (folder / "admission.yaml").read_text().replace(f"/{BASE}/", f"{folder}/")
    return f"--admission-control-config-file={write(root / 'admission.yaml', text)}"


def ask_for_certificate(cluster, name):
    client = Client(cluster.url, cluster.ca.cert, headers={"Authorization": f"Bearer {TOKEN}"})
    client.context.check_hostname = False
    return client.request("POST", "/apis/certificates.k8s.io/v1/certificatesigningrequests", {
        "metadata": {"generateName": "test-"},
        "spec": {"request": b64(node_request(name)), "signerName": KUBELET_SIGNER, "usages": ["client auth"]}})


def assert_gate_works(cluster):
    until(lambda: ask_for_certificate(cluster, "cp-1").status == 403, interval=0.1)
    until(lambda: ask_for_certificate(cluster, "worker").status == 201, interval=0.1,
          what=lambda: ask_for_certificate(cluster, "worker").body)
    assert b"node-taken" in ask_for_certificate(cluster, "cp-1").body


@as_root
def test_a_node_of_0_1_0_is_upgraded_gated_joined_by_another_and_moved_back(stack, tmp_path):
    cluster, port = stopped_cluster(stack, tmp_path), free_port()
    first, second = tmp_path / "cp-1", tmp_path / "cp-2"
    stored_node(first, port, cluster)
    restart_as_kubeadm_would(cluster, tmp_path, first)
    administer(cluster, "role")
    cluster.bind("system:node-bootstrapper", "system:bootstrappers")
    cluster.create(token_secret(TOKEN, {"expiration": timestamp(3600)}))
    cluster.call("POST", "/api/v1/nodes",
                 {"metadata": {"name": "cp-1", "labels": {"node-role.kubernetes.io/control-plane": ""}}})

    with StaticPods(first) as pods:
        until(lambda: cluster.review(TOKEN).get("authenticated"))
        on_node(first, "stage", "--image=two")
        assert {"--policy=/etc/bootgate/policy.yaml", "--deny-callers=/etc/bootgate/deny.txt",
                "--threads=4"} <= set(container_of(first)["args"])
        until(lambda: len(pods.running) == 1)

        # The API server caches no refusal, and its error tells a refusal from a call that failed.
        refusal, answers = cluster.review(MISSING), []
        with ThreadPoolExecutor() as pool:
            upgrade = pool.submit(on_node, first, "stage", "--image=three")
            while not upgrade.done() or len(pods.running) > 1:
                answers.append(cluster.review(MISSING))
        assert upgrade.result() and answers and [answer for answer in answers if answer != refusal] == []

        flags = (first / BASE / "flags").read_text()
        write(first / BASE / "flags", flags + "--max-wait=1h\n")
        done = on_node(first, "stage", "--image=four", check=False)
        assert done.returncode == 1 and "--max-wait" in done.stderr and container_of(first)["image"] == "three"
        assert [path.name for path in (first / MANIFEST).parent.iterdir()] == ["bootgate.yaml"]
        write(first / BASE / "flags", flags)

        create_mirror(cluster, api_server_pod(tmp_path, CONFIGURATION))
        assert "stage there" in administer(cluster, "gate", "on", "--root", first, check=False).stderr
        create_mirror(cluster, yaml.safe_load((first / MANIFEST).read_text()))
        administer(cluster, "gate", "on", "--root", first)
        on_node(second, "stage", "--from", first, "--api-server", cluster.url)

    # The second node has a CA of its own, and runs the gate alone, under the caBundle that the first node made.
    cluster.process.kill()
    cluster.argv = [flag for flag in cluster.argv if "token-webhook" not in str(flag)]
    cluster.argv += [admission_flag(second), "--enable-bootstrap-token-auth=true"]
    cluster.start()
    cluster.wait()
    chain = second / BASE / "pod/server.crt"
    with StaticPods(second):
        assert_gate_works(cluster)
        served = ssl.get_server_certificate(("127.0.0.1", port))
        on_node(second, "renew")
        until(lambda: ssl.get_server_certificate(("127.0.0.1", port)) != served, interval=0.2)
        on_node(second, "stage", "--image=five")
        assert_gate_works(cluster)
    done = run(program("openssl"), "verify", "-CAfile", cluster.ca.cert, "-untrusted", chain, chain, check=False)
    assert "unable to get local issuer" in done.stderr

    administer(cluster, "gate", "off")
    administer(cluster, "role", "--delete")
    until(lambda: ask_for_certificate(cluster, "cp-1").status == 201, interval=0.1)
    assert "bootgate" not in cluster.kubectl(
        "get", "-A", "-o=name", "roles,rolebindings,clusterroles,clusterrolebindings,validatingwebhookconfigurations")
