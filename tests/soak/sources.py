"""The soak's clusters: how each stores a token, and how each is disturbed. One thread drives each."""
import json
import math
import random
import time

from harness.client import Client
from harness.objects import inline, secret, secret_name, write
from model import STALENESS, word

# The longest back-off, and a list, on a busy machine.
RECOVERY = 25


class Source:
    """Times are monotonic. A failure is a right answer only before `sick_until`, and a 404 before `unknown_until`.
    From `cut_off` plus the staleness bound, nothing else is."""
    period = math.inf
    sick_until = unknown_until = 0
    cut_off = math.inf
    writable = True

    def tend(self):
        """Called between reviews."""

    def recovered(self):
        """Called on a skip, which only a live cache gives."""

    def found_unknown(self):
        """Called on a 404."""


class Manifest(Source):
    name = "manifest"

    def __init__(self, path):
        self.path = write(path, "# No tokens yet.\n")
        self.secrets = {}
        self.written = 0

    @property
    def writable(self):
        # A file that never rests for two checks is never applied.
        return time.monotonic() > self.written + 4

    def store(self, old, new):
        self.secrets[(old or new).token[:6]] = new and new.secret()
        write(self.path, {"apiVersion": "v1", "kind": "List", "items": list(filter(None, self.secrets.values()))})
        self.written = time.monotonic()


class Real(Source):
    """A kube-apiserver that is killed, and stays down for less or more than the staleness bound."""
    name = "real"
    period = 45

    def __init__(self, cluster):
        self.cluster = cluster
        self.restart_at = math.inf
        self.probe_at = 0
        # A starting API server accepts and then says nothing for a while, and reviews must go on meanwhile.
        self.probe = Client(cluster.url, cluster.ca.cert, cluster.admin_pair, timeout=0.5)

    def store(self, old, new):
        if new:
            (self.cluster.replace if old else self.cluster.create)(new.secret())
        else:
            self.cluster.delete_token(old.token)

    def disturb(self):
        if not self.writable:
            return None
        self.cluster.process.kill()
        self.writable, self.sick_until, self.cut_off = False, math.inf, time.monotonic()
        self.restart_at = self.cut_off + random.choice([1, STALENESS + 3])
        return "API server kills"

    def tend(self):
        if time.monotonic() > self.restart_at:
            self.cluster.start()
            self.restart_at = self.cut_off = math.inf
        elif not self.writable and self.restart_at == math.inf and time.monotonic() > self.probe_at:
            assert self.cluster.process.running(), self.cluster.process.stderr()[-3000:]
            if self.probe.answers("/readyz"):
                self.writable, self.sick_until = True, time.monotonic() + RECOVERY
            self.probe_at = time.monotonic() + 1

    def recovered(self):
        if self.writable:
            self.sick_until = 0


class Tenant(Source):
    """A scripted cluster that gets new credentials, or leaves and comes back under a name never used before."""
    period = 8

    def __init__(self, api):
        self.api = api
        self.cluster = api.cluster(word(8))
        self.arrive()

    def arrive(self):
        self.key = word(8)
        self.api.clusters[self.key] = self.cluster
        self.publish()
        self.writable, self.cut_off = True, math.inf
        self.sick_until = self.unknown_until = time.monotonic() + RECOVERY

    def config(self):
        return self.api.config(self.key, user=inline(self.api.ca.client()))

    def store(self, old, new):
        if new:
            self.cluster.put(new.secret())
        else:
            self.cluster.delete(secret_name(old.token))

    def disturb(self):
        if not self.writable or self.sick_until:
            return None
        if random.random() < 0.5:
            self.publish()
            return "kubeconfig rotations"
        self.withdraw()
        self.writable, self.cut_off, self.unknown_until = False, time.monotonic(), math.inf
        return "clusters replaced"

    def recovered(self):
        if self.writable:
            self.sick_until = self.unknown_until = 0

    def found_unknown(self):
        if not self.writable:
            self.arrive()


class FolderTenant(Tenant):
    @property
    def name(self):
        return self.key

    def publish(self):
        write(self.api.kubeconfigs / f"{self.key}.json", self.config())

    def withdraw(self):
        (self.api.kubeconfigs / f"{self.key}.json").unlink()


class DiscoveredTenant(Tenant):
    @property
    def name(self):
        return f"fleet:{self.key}"

    def publish(self):
        self.api.cluster("management").put(secret(
            self.key, {"kubeconfig": json.dumps(self.config())}, "fleet",
            labels={"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"}))

    def withdraw(self):
        self.api.cluster("management").delete(self.key, "fleet")
