"""The part of a kubelet's work that `bootgate-node stage` relies on, with each pod as a plain process."""
import itertools
import subprocess
import threading

import yaml
from harness.process import environment
from harness.programs import bootgate_binary
from harness.wait import during


class StaticPods:
    """Runs the manifests under a node's root. As a kubelet does, it stops a changed pod before it starts the next."""

    def __init__(self, root):
        self.root = root
        self.logs = root / "var/log/containers"
        self.logs.mkdir(parents=True)
        self.running = {}
        self._ids = itertools.count()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._follow)

    def _start(self, text):
        pod = yaml.safe_load(text)
        container, = pod["spec"]["containers"]
        source = f"{self.root}{pod['spec']['volumes'][0]['hostPath']['path']}"
        args = [arg.replace(container["volumeMounts"][0]["mountPath"], source) for arg in container["args"]]
        process = subprocess.Popen([bootgate_binary(), *args], env=environment(), stdout=subprocess.DEVNULL,
                                   stderr=subprocess.PIPE)
        name = f"{pod['metadata']['name']}-cp-1_kube-system_{container['name']}-{next(self._ids):064x}.log"
        with open(self.logs / name, "wb") as log, process.stderr:
            logger = subprocess.Popen(["sed", "-u", "s/^/2030-01-01T00:00:00Z stderr F /"], stdin=process.stderr,
                                      stdout=log)
        return process, logger

    def _sync(self, wanted):
        for text in self.running.keys() - wanted:
            process, logger = self.running[text]
            process.terminate()
            process.wait()
            logger.wait()
            del self.running[text]
        for text in wanted - self.running.keys():
            self.running[text] = self._start(text)

    def _follow(self):
        for _ in during(600):
            if self._done.is_set():
                break
            try:
                self._sync({path.read_text() for path in self.root.glob("etc/kubernetes/manifests/*.yaml")})
            except FileNotFoundError:
                continue
        self._sync(set())

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
