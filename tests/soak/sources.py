"""The soak's clusters: how each stores a token, and how each is disturbed. One thread drives each."""
import json
import math
import random
import threading
import time

from harness.client import Client
from harness.exchange import Exchange
from harness.objects import inline, secret, secret_name, write
from model import LIVE_LAG, STALENESS, word

# For a new kubeconfig to be noticed, on a busy machine.
ARRIVAL = 25
# Short enough that a review held through it is still answered within the default --max-wait.
LONGEST_OUTAGE = 2


class Source:
    """Times are monotonic. A failure is a right answer only to a review sent before `sick_until`, and a 404 before
    `unknown_until`. From `cut_off` plus the staleness bound, nothing else is. `healed_at` is when the last
    disturbance ends, and is None once the cache has shown itself live after that."""
    period = math.inf
    sick_until = unknown_until = 0
    cut_off = math.inf
    healed_at = None
    writable = True

    def tend(self):
        """Called between reviews."""

    def lag(self, answer):
        """How old a truth an answer may give. An interrupted cache still grants."""
        return STALENESS if answer == "grant" and self.healed_at else LIVE_LAG

    def recovered(self, asked):
        """Called on a skip, which only a live cache gives."""
        if self.writable and self.healed_at and asked > self.healed_at:
            self.healed_at, self.unknown_until = None, 0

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

    def lag(self, answer):
        # A change to a file is seen only at the next check.
        return STALENESS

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
        self.healed_at = math.inf
        self.restart_at = self.cut_off + random.choice([1, STALENESS + 3])
        return "API server kills"

    def tend(self):
        if time.monotonic() > self.restart_at:
            self.cluster.start()
            self.restart_at = self.cut_off = math.inf
        elif not self.writable and self.restart_at == math.inf and time.monotonic() > self.probe_at:
            assert self.cluster.process.running(), self.cluster.process.stderr()[-3000:]
            if self.probe.answers("/readyz"):
                self.writable = True
                self.sick_until = self.healed_at = time.monotonic()
            self.probe_at = time.monotonic() + 1


class Tenant(Source):
    """A scripted cluster that gets new credentials, has a short outage, or leaves and comes back under a name never
    used before. Holding a review outlasts each of those, so it is never right to fail one."""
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
        self.healed_at, self.unknown_until = time.monotonic(), time.monotonic() + ARRIVAL

    def config(self):
        return self.api.config(self.key, user=inline(self.api.ca.client()))

    def store(self, old, new):
        if new:
            self.cluster.put(new.secret())
        else:
            self.cluster.delete(secret_name(old.token))

    def disturb(self):
        if not self.writable or self.healed_at:
            return None
        odds = random.random()
        if odds < 0.4:
            seconds = random.uniform(0.1, LONGEST_OUTAGE)
            self.cluster.inject(lambda exchange: exchange.fail(503), Exchange.reset)
            # This thread may be waiting for a held review when the time comes.
            threading.Timer(seconds, self.cluster.heal).start()
            self.healed_at = time.monotonic() + seconds
            return "short outages"
        if odds < 0.7:
            self.publish()
            return "kubeconfig rotations"
        self.withdraw()
        self.writable, self.cut_off, self.unknown_until = False, time.monotonic(), math.inf
        return "clusters replaced"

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
