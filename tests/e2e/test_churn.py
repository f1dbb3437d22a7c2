"""Everything that changes shared state, all at once, under the sanitizers."""
import itertools
import random
import threading
import time

import pytest

from harness.bootgate import tls_flags
from harness.exchange import Exchange
from harness.objects import TOKEN, discovery_secret, mount, numbered_token, secret_name, token_secret, write
from harness.pki import Authority
from harness.wait import during, together, until

# The churn lasts at least this long, and then until every kind of change has been seen.
SECONDS = 12
NAMES = ["files", "watched", "rotating", "comes-and-goes", "ns:tenant"]


class Churn:
    def __init__(self, api, ca, folder):
        self.api, self.ca, self.folder = api, ca, folder
        self.turns = itertools.count()
        self.seen, self.done = [], threading.Event()
        for name in ["watched", "rotating", "comes-and-goes", "tenant"]:
            api.cluster(name, TOKEN)
        api.cluster("management")
        api.kubeconfig("watched")
        self.rewrite_files()
        self.flags = [
            "--tokens", f"files={folder}/tokens.yaml", "--kubeconfig-dir", api.kubeconfigs, "--discover", "secrets",
            "--discover-kubeconfig", write(folder / "management.yaml", api.config("management")),
            "--policy", folder / "policy.yaml", "--deny-callers", folder / "denied", "--max-staleness", "2s",
            "--max-wait", "1s", "--threads", "4",
            *tls_flags(folder / "tls/tls.crt", folder / "tls/tls.key", folder / "tls/ca.crt")]

    def rewrite_files(self):
        turn, pair = next(self.turns), self.ca.server()
        write(self.folder / "tokens.yaml", token_secret(TOKEN), token_secret(numbered_token(turn)))
        write(self.folder / "policy.yaml", {"rules": [{"clusters": ["watched"], "frozen": turn % 2 == 1}]})
        write(self.folder / "denied", f"{turn:064x}\n")
        bundle = self.ca.cert.read_text() + Authority(self.folder / "spare").cert.read_text()
        mount(self.folder / "tls", {"tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": bundle})
        self.api.kubeconfig("rotating", user={"token": f"turn-{turn}"})
        path = self.api.kubeconfig("comes-and-goes")
        if turn % 2:
            path.unlink()

    def repeat(self, interval):
        return itertools.takewhile(lambda _: not self.done.is_set(), during(150, interval))

    def files(self):
        # A change applies once two checks agree, so each version has to stay for two of them.
        for _ in self.repeat(2.5):
            self.rewrite_files()

    def secrets(self):
        for turn, _ in enumerate(self.repeat(0.02)):
            for name in ["watched", "rotating", "tenant"]:
                cluster = self.api.cluster(name, numbered_token(turn % 8))
                if turn % 3 == 0:
                    cluster.delete(secret_name(numbered_token(turn % 8)))
                if turn % 100 == 0:
                    cluster.inject(watches=Exchange.reset)

    def tenants(self):
        management = self.api.cluster("management")
        for turn, _ in enumerate(self.repeat(0.15)):
            config = self.api.config("tenant", user={"token": f"turn-{turn}"})
            management.put(discovery_secret("secrets", "ns", "tenant", config))
            # Most are cut short on their way up. On a slow machine all would be, but for this pause.
            if turn % 16 == 0:
                self.done.wait(1 + turn / 16)
            if turn % 4 == 3:
                management.delete("tenant", "ns")

    def ask(self, gate, rng):
        for _ in self.repeat(0.01):
            name, token = rng.choice(NAMES), rng.choice([TOKEN, numbered_token(rng.randrange(8))])
            self.seen.append((name, gate.review(token, name).answer))
            if rng.random() < 0.2:
                path = rng.choice(["/metrics", "/clusters", "/readyz", f"/clusters/{name}/tokens",
                                   f"/clusters/{name}/tokens/{token[:6]}"])
                assert gate.get(path).status in (200, 404, 503)
            if rng.random() < 0.05:
                gate.operator.close()

    def unseen(self, gate):
        wanted = {*((name, "grant") for name in NAMES), ("ns:tenant", 404), ("comes-and-goes", 404), "relists",
                  "holds", "tokens", "kubeconfig", "tls", "client-ca", "deny-callers", "policy"}
        relisted = ["relists"] if len(self.api.cluster("watched").lists()) > 2 else []
        held = ["holds"] if gate.audit(held=True) else []
        return wanted - {*self.seen, *(event["kind"] for event in gate.events("reloaded")), *relisted, *held}

    def oversee(self, gate):
        try:
            time.sleep(SECONDS)
            until(lambda: not self.unseen(gate), 90, lambda: self.unseen(gate), 0.5)
        finally:
            self.done.set()


@pytest.mark.parametrize("build", ["tsan", "asan"])
def test_reviews_relists_reloads_and_removals_run_together_cleanly(api, ca, serve, tmp_path, build, record_property):
    churn = Churn(api, ca, tmp_path)
    gate = serve(*churn.flags, ca=ca, build=build)
    askers = {seed: lambda seed=seed: churn.ask(gate, random.Random(seed)) for seed in range(4)}
    results = together({"files": churn.files, "secrets": churn.secrets, "tenants": churn.tenants,
                        "overseer": lambda: churn.oversee(gate), **askers})
    gate.finish()
    for result in results.values():
        result.result()
    record_property("reviews", len(churn.seen))
    assert churn.unseen(gate) == set()
