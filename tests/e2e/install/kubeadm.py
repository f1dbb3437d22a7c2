"""Has the real kubeadm render an API server's static pod, away from /etc."""
import yaml
from harness.objects import write
from harness.process import run
from harness.programs import program


def kubeadm_phase(folder, cluster_configuration, *phase):
    """Runs a phase of `kubeadm init`. The address is only written into files."""
    version = run(program("kubeadm"), "version", "--output=short").stdout.strip().split("+")[0].split("-")[0]
    header = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    config = write(folder / "kubeadm.yaml", {
        **header, "kind": "InitConfiguration", "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"},
        "nodeRegistration": {"name": "cp-1", "criSocket": f"unix://{folder}/no-runtime.sock"},
    }, {**header, "kind": "ClusterConfiguration", "kubernetesVersion": version, **cluster_configuration})
    done = run(program("kubeadm"), "init", "phase", *phase, "--config", config,
               env={"KUBEADM_INIT_DRYRUN_DIR": str(folder / "dry-run")})
    # kubeadm only warns of a field that it doesn't know.
    assert "unknown field" not in done.stderr, done.stderr


def api_server_pod(folder, cluster_configuration):
    kubeadm_phase(folder, cluster_configuration, "control-plane", "apiserver", "--dry-run")
    manifest, = (folder / "dry-run").rglob("kube-apiserver.yaml")
    return yaml.safe_load(manifest.read_text())


def webhook_flags(pod, root):
    """The pod's token flags, with its kubeconfig's path followed through the pod's mounts to the host at `root`."""
    container, = pod["spec"]["containers"]
    flags = [flag for flag in container["command"] if "token-webhook" in flag or "bootstrap-token-auth" in flag]
    mount, = [mount for mount in container["volumeMounts"] if mount["name"] == "bootgate"]
    volume, = [volume for volume in pod["spec"]["volumes"] if volume["name"] == "bootgate"]
    assert mount["readOnly"]
    assert sorted(flags) == ["--authentication-token-webhook-cache-ttl=0s",
                             f"--authentication-token-webhook-config-file={mount['mountPath']}/webhook.kubeconfig",
                             "--authentication-token-webhook-version=v1", "--enable-bootstrap-token-auth=false"]
    return [flag.replace(f"={mount['mountPath']}/", f"={root}{volume['hostPath']['path']}/") for flag in flags]
