"""Child processes with log files, and ports for them."""
import os
import random
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from .wait import until

_claims = []


def free_port():
    """A loopback port that stays ours across a restart: below the ephemeral range, and claimed by an
    abstract socket against other test processes."""
    for port in random.SystemRandom().sample(range(20000, 32000), 200):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0bootgate-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise AssertionError("no free port")


def environment(extra=None):
    """Our environment, less whatever would point a child at a proxy or at somebody's cluster."""
    kept = {name: value for name, value in os.environ.items()
            if not name.lower().endswith("_proxy") and not name.startswith(("KUBERNETES_", "KUBECONFIG"))}
    return {**kept, **(extra or {})}


def gently(argv):
    """A command that gives way to bootgate and the scripted servers, whose timing other tests are checking."""
    return ["nice", *argv]


def run(*argv, check=True, env=None, timeout=120, **options):
    """Runs a command to its end and captures its output as text."""
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run([str(arg) for arg in gently(argv)], env=environment(env), timeout=timeout,
                          capture_output=True, text=True, errors="replace", **options)
    assert not check or done.returncode == 0, f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


class Process:
    """A background process. Its output goes to files in a new folder under `folder`."""

    def __init__(self, folder, name, argv, env=None, **options):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.name = name
        self.logs = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=folder))
        with open(self.logs / "stdout", "wb") as out, open(self.logs / "stderr", "wb") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **options}
            self.child = subprocess.Popen([str(arg) for arg in argv], env=environment(env), **options)
        self.pid = self.child.pid

    def stdout(self):
        return (self.logs / "stdout").read_text(errors="replace")

    def stderr(self):
        return (self.logs / "stderr").read_text(errors="replace")

    def running(self):
        return self.child.poll() is None

    def until(self, probe, timeout=60, what="its start", interval=0.05):
        """Like wait.until, but gives up if the process ends, and shows the end of its log."""
        def checked():
            alive = self.running()
            value = probe()
            assert value or alive, f"{self.name} exited {self.child.returncode}:\n{self.stderr()[-6000:]}"
            return value

        def describe():
            return f"{self.name}: {what() if callable(what) else what}\n{self.stderr()[-3000:]}"

        return until(checked, timeout, describe, interval)

    def send(self, number):
        self.child.send_signal(number)

    def stop(self, number=signal.SIGTERM, timeout=15):
        """Signals the process, kills it if it lingers, and returns its exit status."""
        self.send(number)
        try:
            return self.child.wait(timeout)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        self.child.kill()
        return self.child.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
