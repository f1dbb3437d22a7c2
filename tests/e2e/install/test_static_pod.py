"""The static pod of a kubeadm control-plane node, staged under a folder that stands for the node's root."""
import ssl

import pytest
import yaml
from harness.client import Client
from harness.kubernetes import Cluster, Etcd
from harness.objects import inline, kubeconfig, token_secret, write
from harness.process import free_port, run
from harness.programs import REPO
from harness.wait import until

from .containers import CONFINED, IMAGE
from .doctor import Report
from .kubeadm import api_server_pod, kubeadm_phase, webhook_flags
from .manual import search_path

FOLDER = REPO / "deploy/static-pod"
CONFIGURATION = yaml.safe_load((FOLDER / "kubeadm.yaml").read_text())


def bootgate_node(*args, env=None, **options):
    return run(FOLDER / "bootgate-node", *args, env={"PATH": search_path(), **(env or {})}, **options)


def test_kubeadm_renders_the_flags_and_the_mount(tmp_path):
    flags = webhook_flags(api_server_pod(tmp_path, CONFIGURATION), "")
    webhook = "/etc/kubernetes/bootgate/pki/clusters/default/webhook.kubeconfig"
    assert f"--authentication-token-webhook-config-file={webhook}" in flags


@pytest.mark.parametrize("flags", [["stage"], ["stage", '--image=a"b'], ["stage", "--image=a", "--port=80"],
                                   ["stage", "--image=a", "--node=a/O=system:masters"], ["renew", "--image=a"],
                                   ["stage", "--image=a", "--api-server=http://127.0.0.1"], ["begin"]], ids=" ".join)
def test_bad_arguments_are_usage_errors_and_write_nothing(tmp_path, flags):
    done = bootgate_node(*flags, "--root", tmp_path, check=False)
    assert done.returncode == 2 and not list(tmp_path.iterdir())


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
    cluster = stack.enter_context(Cluster(tmp_path / "cluster", stack.enter_context(Etcd(tmp_path / "etcd"))))
    cluster.process.kill()
    root, port = tmp_path / "node", free_port()
    base = root / "etc/kubernetes/bootgate"
    write(tmp_path / "cluster-pki/ca.crt", cluster.ca.cert)
    write(tmp_path / "cluster-pki/ca.key", cluster.ca.key)
    place = ["--root", root, "--cluster-pki", tmp_path / "cluster-pki", "--node=cp-1"]
    bootgate_node("stage", "--image", IMAGE, "--port", port, "--api-server", cluster.url, *place)
    restart_as_kubeadm_would(cluster, tmp_path, root)
    bootgate_node("role", env={"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(tmp_path)})

    reader = base / "pod/reader.kubeconfig"
    assert sorted(path.name for path in reader.parent.iterdir()) == ["ca.crt", reader.name, "server.crt", "server.key"]
    assert not any(path.stat().st_mode & 0o007 for path in [base, *reader.parent.iterdir()])
    for verb, namespace, allowed in [("watch", "kube-system", "yes"), ("create", "kube-system", "no"),
                                     ("list", "default", "no")]:
        assert cluster.kubectl(f"--kubeconfig={reader}", "auth", "can-i", verb, "secrets", "-n", namespace,
                               check=False).strip() == allowed

    pod = yaml.safe_load((root / "etc/kubernetes/manifests/bootgate.yaml").read_text())
    mirror = {**pod, "metadata": {**pod["metadata"], "annotations": {"kubernetes.io/config.mirror": "1"}},
              "spec": {**pod["spec"], "nodeName": "cp-1"}}
    cluster.call("POST", "/api/v1/namespaces/kube-system/pods?fieldValidation=Strict", mirror)
    source = pod["spec"]["volumes"][0]["hostPath"]
    source["path"] = f"{root}{source['path']}"
    container = stack.enter_context(podman.play(pod))
    probe = pod["spec"]["containers"][0]["readinessProbe"]["httpGet"]
    until(lambda: Client(f"https://{probe['host']}:{probe['port']}", base / "pki/ca.crt").answers(probe["path"]), 30,
          lambda: podman.logs(container))
    assert podman.confinement(container) == CONFINED

    def joins(token):
        cluster.create(token_secret(token))
        return until(lambda: cluster.review(token).get("authenticated"), 10, lambda: podman.logs(container))

    assert joins("before.0123456789abcdef")
    assert not Report(base / "pki/clusters/default/webhook.kubeconfig", reader).failed

    old_reader, old_server = reader.read_text(), (base / "pod/server.crt").read_text()
    bootgate_node("renew", *place)
    assert reader.read_text() != old_reader and cluster.url in reader.read_text()
    until(lambda: ssl.get_server_certificate(("127.0.0.1", port)) != old_server, interval=0.2)
    until(lambda: any('"reloaded"' in line and reader.name in line for line in podman.logs(container).splitlines()))
    assert joins("afters.0123456789abcdef")
    assert not Report(base / "pki/clusters/default/webhook.kubeconfig", reader).failed
