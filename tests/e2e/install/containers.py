"""podman with a private store, and the part of a kubelet's work that a pod needs in order to run in it."""
import base64
import contextlib
import json
import os
import resource
import shutil
from pathlib import Path

from harness.objects import mount, write
from harness.process import run
from harness.programs import REPO, program

from .chart import service_account_token

IMAGE = "localhost/bootgate:0.2.0"
BASE = "localhost/base"
DEFAULT_BASE = "docker.io/library/debian:13-slim"


class Podman:
    def __init__(self, folder):
        self.folder = folder
        # podman's own defaults can exceed the host's hard limits.
        files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 16384)
        limits = [f"nofile={files}:{files}", "nproc=4096:4096"]
        self.env = {
            "CONTAINERS_CONF": str(write(folder / "containers.conf", (
                f'[containers]\nnetns = "host"\nlog_driver = "k8s-file"\ndefault_ulimits = {json.dumps(limits)}\n'
                f'[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
                f'lock_type = "file"\ntmp_dir = "{folder}/tmp"\n[network]\nnetwork_config_dir = "{folder}/net"\n'))),
            # podman refuses a run root longer than 50 characters.
            "CONTAINERS_STORAGE_CONF": str(write(folder / "storage.conf", (
                f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/store"\nrunroot = "{self._runroot}"\n'))),
        }

    @property
    def _runroot(self):
        return f"/run/bootgate-test-{os.getpid()}"

    def __call__(self, *args, **options):
        return run(program("podman"), *args, env=self.env, **options)

    def obstacle(self):
        """Why a container can't run here, or None. It tries one that owes nothing to bootgate."""
        if os.geteuid() != 0:
            return "the tests are not running as root"
        root = self.folder / "probe"
        root.mkdir()
        shutil.copy(program("catatonit"), root / "catatonit")
        done = self("run", "--rm", "--rootfs", root, "/catatonit", "--version", check=False)
        return done.stderr.strip() or "podman failed" if done.returncode else None

    def build_image(self):
        archive = self.folder / "base.tar"
        run(program("mmdebstrap"), "--variant=apt", "--dpkgopt=force-unsafe-io", "trixie", archive, timeout=600)
        self("import", archive, BASE)
        archive.unlink()
        self("build", "--file=deploy/Dockerfile", f"--build-arg=BASE={BASE}", f"--tag={IMAGE}", ".", cwd=REPO,
             timeout=900)
        # Lets the manual's build command run as written, from the cache and with no registry.
        self("tag", BASE, DEFAULT_BASE)

    @contextlib.contextmanager
    def play(self, pod):
        """Runs a pod whose volumes are host paths, on the host's network. Gives its container's name."""
        name = pod["metadata"]["name"]
        # A restart would hide a crash, and a kubelet doesn't restart a pod that it is stopping.
        pod = {**pod, "spec": {**pod["spec"], "restartPolicy": "Never"}}
        try:
            self("kube", "play", "--network=host", write(self.folder / f"{name}.yaml", pod))
            yield f"{name}-{pod['spec']['containers'][0]['name']}"
        finally:
            self("pod", "rm", "--force", "--ignore", "--time=0", name)

    def state(self, container):
        return json.loads(self("inspect", container).stdout)[0]["State"]

    def logs(self, container):
        done = self("logs", container)
        return done.stdout + done.stderr

    def confinement(self, container):
        """What the kernel says of the container's process."""
        process = Path(f"/proc/{self.state(container)['Pid']}")
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        root, = [line.split()[3] for line in (process / "mounts").read_text().splitlines() if line.split()[1] == "/"]
        return {"user": int(status["Uid"].split()[0]), "capabilities": int(status["CapBnd"], 16),
                "no new privileges": int(status["NoNewPrivs"]), "seccomp": int(status["Seccomp"]),
                "root": root.split(",")[0]}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if os.geteuid() == 0:
            self("pod", "rm", "--all", "--force", "--time=0", check=False)
            self("rm", "--all", "--force", "--time=0", check=False)
            self("rmi", "--all", "--force", check=False)
            run("umount", self.folder / "store/overlay", check=False)
            shutil.rmtree(self._runroot, ignore_errors=True)


CONFINED = {"user": 65532, "capabilities": 0, "no new privileges": 1, "seccomp": 2, "root": "ro"}


def _volume_files(cluster, pod, volume):
    namespace = pod["metadata"]["namespace"]

    def read(kind, name):
        return cluster.call("GET", f"/api/v1/namespaces/{namespace}/{kind}/{name}")["data"]

    if "secret" in volume:
        return {key: base64.b64decode(value) for key, value in read("secrets", volume["secret"]["secretName"]).items()}
    if "configMap" in volume:
        return read("configmaps", volume["configMap"]["name"])
    bound = {"kind": "Pod", "apiVersion": "v1", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
    return {"token": service_account_token(cluster, namespace, boundObjectRef=bound), "namespace": namespace,
            **read("configmaps", "kube-root-ca.crt")}


def as_a_kubelet_would(cluster, pod, folder):
    """An admitted pod, with its volumes written to `folder` and the API server's address in its environment."""
    spec = json.loads(json.dumps(pod["spec"]))
    for volume in spec["volumes"]:
        path = mount(folder / pod["metadata"]["name"] / volume["name"], _volume_files(cluster, pod, volume))
        source = volume.pop(next(kind for kind in volume if kind != "name"))
        for file in (path / "..data").iterdir():
            os.chown(file, 0, spec["securityContext"]["fsGroup"])
            file.chmod(source["defaultMode"])
        volume["hostPath"] = {"path": str(path)}
    container = spec["containers"][0]
    # podman would try to publish the ports. Without them, podman 5 can't look up the one that a probe names.
    numbers = {port["name"]: port["containerPort"] for port in container.pop("ports")}
    for probe in (container[field]["httpGet"] for field in container if field.endswith("Probe")):
        probe["port"] = numbers[probe["port"]]
    host, port = cluster.url.removeprefix("https://").split(":")
    container["env"] = [{"name": "KUBERNETES_SERVICE_HOST", "value": host},
                        {"name": "KUBERNETES_SERVICE_PORT", "value": port}]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": pod["metadata"]["name"]}, "spec": spec}
