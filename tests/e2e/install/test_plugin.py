"""`kubectl bootgate`, with real kubectl, a real API server and two real replicas. Only port-forward is a stand-in."""
import json
import os
import signal
import sys
from pathlib import Path

import pytest
import yaml
from harness.bootgate import Bootgate
from harness.objects import inline, secret, token_secret, write
from harness.pki import Authority
from harness.process import Process, free_port, run
from harness.programs import REPO, program
from harness.wait import until

from .chart import render
from .manual import search_path

pytestmark = pytest.mark.xdist_group("plugin")
TOKEN = "plugin.0123456789abcdef"
OPERATOR_SECRET = yaml.safe_load((REPO / "deploy/tenant/operator.yaml").read_text())["spec"]["secretName"]


class Release:
    """The chart's pods, in the namespace `gate`, and a user's shell."""

    def __init__(self, folder, cluster, ca, replicas):
        self.folder, self.cluster, self.ca, self.replicas = folder, cluster, ca, replicas
        self.operator = ca.operator()
        self.template = render(folder)["Deployment", "bootgate"]["spec"]["template"]
        self.forwards = folder / "forwards"
        self.forwards.mkdir()
        stand_in = Path(__file__).with_name("port_forward.py")
        write(folder / "bin/kubectl", f"""#!/bin/sh
case " $* " in *" port-forward "*) exec '{sys.executable}' '{stand_in}' "$@" ;; esac
exec '{program("kubectl")}' "$@"
""").chmod(0o755)
        self.env = {"PATH": f"{folder}/bin:{REPO}/deploy/package:{search_path()}", "HOME": str(folder),
                    "KUBECONFIG": str(cluster.kubeconfig), "FORWARDS": str(self.forwards)}

    def add_pod(self, name, port, namespace="gate", release="bootgate", phase="Running"):
        pod = json.loads(json.dumps(self.template))
        pod["metadata"]["name"] = name
        pod["metadata"]["labels"]["app.kubernetes.io/instance"] = release
        pod["spec"]["containers"][0]["ports"] = [{"containerPort": 1}, {"name": "https", "containerPort": int(port)}]
        path = f"/api/v1/namespaces/{namespace}/pods"
        self.cluster.call("POST", path, pod)
        self.cluster.call("PATCH", f"{path}/{name}/status", {"status": {"phase": phase}},
                          {"Content-Type": "application/merge-patch+json"})
        return f"{path}/{name}"

    def live_forwards(self):
        def alive(pid):
            try:
                return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
            except OSError:
                return False
        return [file.name for file in self.forwards.iterdir() if alive(file.name)]

    def ask(self, *args, env=None, **options):
        done = run("kubectl", "bootgate", *args, check=False, env={**self.env, **(env or {})}, **options)
        until(lambda: not self.live_forwards())
        return done


@pytest.fixture(scope="module")
def release(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    ca = Authority(folder / "ca")
    cluster.create(token_secret(TOKEN))
    # Each replica also serves a cluster of its own, which shows who answered.
    flags = "--kubeconfig", f"east={cluster.kubeconfig}", "--kubeconfig"
    with Bootgate(folder, *flags, f"one={cluster.kubeconfig}", ca=ca) as one, \
            Bootgate(folder, *flags, f"two={cluster.kubeconfig}", ca=ca) as two:
        made = Release(folder, cluster, ca, [one, two])
        for namespace in ("gate", "other"):
            cluster.create_namespace(namespace)
            cluster.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "bootgate"}})
        files = {"ca.crt": ca.cert, "tls.crt": made.operator.cert, "tls.key": made.operator.key}
        cluster.create(secret(OPERATOR_SECRET, {name: file.read_text() for name, file in files.items()}, "gate"))
        made.add_pod("one", one.address.split(":")[1])
        made.add_pod("two", two.address.split(":")[1])
        yield made


@pytest.fixture
def add_pod(release, stack):
    """Adds a pod for the length of one test."""
    return lambda *args, **options: stack.callback(release.cluster.call, "DELETE", release.add_pod(*args, **options))


def clusters_in(done):
    return [item["name"] for item in json.loads(done.stdout)["items"]]


def test_with_no_flags_it_finds_the_release_and_asks_every_pod(release):
    done = release.ask("status", "-o", "json")
    assert done.returncode == 0, done.stderr
    assert clusters_in(done) == ["east", "east", "one", "two"]


def test_it_shows_what_only_one_replica_saw(release):
    assert release.replicas[1].await_review("plugin.aaaaaaaaaaaaaaaa", "east", "skip").reason == "wrong-secret"
    assert "wrong-secret" in release.ask("explain", "east").stdout
    assert "plugin" in release.ask("tokens", "east").stdout


def test_a_secret_is_checked_from_standard_input(release):
    right, wrong = (release.ask("explain", "one", "-", "--check-secret", input=f"{token}\n").stdout
                    for token in (TOKEN, "plugin.bbbbbbbbbbbbbbbb"))
    assert "works now" in right and "wrong-secret" in wrong and "works now" not in wrong


def test_arguments_input_and_exit_status_pass_through(release, tmp_path):
    write(tmp_path / "bootgate", '#!/bin/sh\nprintf "%s\\n" "$@"; cat; echo said >&2; exit 7\n').chmod(0o755)
    done = release.ask("-ngate", "explain", "a b", "", "--release=bootgate", "*", "-", "--", "-n", input="typed\n",
                       env={"PATH": f"{tmp_path}:{release.env['PATH']}"})
    lines = done.stdout.splitlines()
    assert (done.returncode, done.stderr, lines[0]) == (7, "said\n", "explain")
    assert lines[-7:] == ["a b", "", "*", "-", "--", "-n", "typed"]


def test_kubeconfig_and_context_reach_every_call(release, tmp_path):
    config = release.cluster.config(inline(release.cluster.admin_pair))
    context = config.pop("current-context")
    path = write(tmp_path / "my config", config)
    done = release.ask("status", "--kubeconfig", path, f"--context={context}", env={"KUBECONFIG": "/dev/null"})
    assert done.returncode == 0, done.stderr
    wanted = f"--kubeconfig={path} --context={context} --namespace=gate port-forward"
    assert sum(file.read_text().startswith(wanted) for file in release.forwards.iterdir()) == 2


def test_several_releases_are_listed_and_dir_replaces_the_secret(release, add_pod, tmp_path):
    add_pod("third", release.replicas[0].address.split(":")[1], "other", "shard")
    done = release.ask("status")
    assert done.returncode == 2 and not done.stdout
    assert done.stderr.splitlines()[1:] == ["  -n gate --release bootgate", "  -n other --release shard"]

    done = release.ask("status", "--release", "shard")
    assert done.returncode == 1 and "--dir" in done.stderr and OPERATOR_SECRET in done.stderr
    for name, source in [("ca.crt", release.ca.cert), ("operator.crt", release.operator.cert),
                         ("operator.key", release.operator.key)]:
        write(tmp_path / name, source)
    assert clusters_in(release.ask("status", "-n", "other", "--dir", tmp_path, "-o", "json")) == ["east", "one"]
    done = release.ask("tokens", "one", "-n", "other", "--dir", tmp_path)
    assert done.returncode == 0 and "may be others" not in done.stderr

    release.cluster.create(secret(OPERATOR_SECRET, {"tls.key": "canary"}, "other"))
    done = release.ask("status", "-n", "other")
    assert done.returncode == 1 and "must hold ca.crt" in done.stderr and "canary" not in done.stderr


@pytest.mark.parametrize("name, phase, status, said", [
    ("cut-off", "Running", 1, "could not reach pod cut-off: error: error upgrading"),
    ("crashed", "Running", 1, "bootgate: pod crashed: "),
    ("crashed", "Running", 1, "the forward to pod crashed said: Connection refused"),
    ("unplaced", "Pending", 0, "pod unplaced is Pending"),
])
def test_a_pod_that_gives_no_answer_is_named_and_the_rest_are_asked(release, add_pod, name, phase, status, said):
    add_pod(name, free_port(), phase=phase)
    done = release.ask("status", "-o", "json")
    assert done.returncode == status and said in done.stderr
    assert clusters_in(done) == ["east", "east", "one", "two"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_forward_and_the_key_is_never_exposed(release, add_pod, tmp_path, number):
    add_pod("silent", free_port())
    with Process(tmp_path, "plugin", ["kubectl", "bootgate", "status"], release.env,
                 preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as plugin:
        plugin.until(lambda: len(release.live_forwards()) == 3)
        key = release.operator.key.read_bytes()
        held, = [file for file in Path(f"/proc/{plugin.pid}/fd").iterdir()
                 if file.is_file() and file.read_bytes() == key]
        assert os.readlink(held).startswith("/dev/shm/")
        assert (held.stat().st_nlink, held.stat().st_mode & 0o777) == (0, 0o600)
        for pid in [plugin.pid, *release.live_forwards()]:
            shown = Path(f"/proc/{pid}/cmdline").read_text() + Path(f"/proc/{pid}/environ").read_text()
            assert key.decode() not in shown and secret("x", {"key": key.decode()})["data"]["key"] not in shown
        assert plugin.stop(number) in (-number, 128 + number)
    until(lambda: not release.live_forwards())


@pytest.mark.parametrize("args, status, said", [
    (["--help"], 0, "--release"), (["tokens", "--help"], 0, "--output"), ([], 2, "must be status"),
    ([TOKEN], 2, "must be status"), (["status", "--context="], 2, "needs a value"),
    (["status", "-n"], 2, "needs a value"),
    (["status", "--release", "absent"], 1, "no pod of absent"), (["status", "--unknown"], 2, "--unknown"),
])
def test_usage(release, args, status, said):
    done = release.ask(*args)
    assert done.returncode == status and said in done.stdout + done.stderr and TOKEN not in done.stderr
