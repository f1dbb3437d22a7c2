"""Everything that changes shared state, all at once, under the sanitizers."""
import collections
import itertools
import random

import pytest

from harness.bootgate import tls_flags
from harness.exchange import Exchange
from harness.objects import TOKEN, discovery_secret, mount, numbered_token, secret_name, token_secret, write
from harness.pki import Authority
from harness.wait import during, together

SECONDS = 12
NAMES = ["files", "watched", "rotating", "comes-and-goes", "ns:tenant"]


class Churn:
    def __init__(self, api, ca, folder):
        self.api, self.ca, self.folder = api, ca, folder
        self.turns = itertools.count()
        for name in ["watched", "rotating", "comes-and-goes", "tenant"]:
            api.cluster(name, TOKEN)
        api.cluster("management")
        api.kubeconfig("watched")
        self.rewrite_files()
        self.flags = [
            "--tokens", f"files={folder}/tokens.yaml", "--kubeconfig-dir", api.kubeconfigs, "--discover", "secrets",
            "--discover-kubeconfig", write(folder / "management.yaml", api.config("management")),
            "--policy", folder / "policy.yaml", "--deny-callers", folder / "denied", "--max-staleness", "2s",
            "--threads", "4", *tls_flags(folder / "tls/tls.crt", folder / "tls/tls.key", folder / "tls/ca.crt")]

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

    def files(self):
        # A change applies once two checks agree, so each version has to stay for two of them.
        for _ in during(SECONDS, 2.5):
            self.rewrite_files()

    def secrets(self):
        for turn, _ in enumerate(during(SECONDS, 0.02)):
            for name in ["watched", "rotating", "tenant"]:
                cluster = self.api.cluster(name, numbered_token(turn % 8))
                if turn % 3 == 0:
                    cluster.delete(secret_name(numbered_token(turn % 8)))
                if turn % 40 == 0:
                    cluster.inject(watches=Exchange.reset)

    def tenants(self):
        management = self.api.cluster("management")
        for turn, _ in enumerate(during(SECONDS, 0.15)):
            config = self.api.config("tenant", user={"token": f"turn-{turn}"})
            management.put(discovery_secret("secrets", "ns", "tenant", config))
            if turn % 4 == 3:
                management.delete("tenant", "ns")


def ask(gate, seed):
    rng, seen = random.Random(seed), collections.Counter()
    for _ in during(SECONDS, 0.01):
        name, token = rng.choice(NAMES), rng.choice([TOKEN, numbered_token(rng.randrange(8))])
        seen[name, gate.review(token, name).answer] += 1
        if rng.random() < 0.2:
            path = rng.choice(["/metrics", "/clusters", "/readyz", f"/clusters/{name}/tokens",
                               f"/clusters/{name}/tokens/{token[:6]}"])
            assert gate.get(path).status in (200, 404, 503)
        if rng.random() < 0.05:
            gate.operator.close()
    return seen


@pytest.mark.parametrize("build", ["tsan", "asan"])
def test_reviews_relists_reloads_and_removals_run_together_cleanly(api, ca, serve, tmp_path, build, record_property):
    churn = Churn(api, ca, tmp_path)
    gate = serve(*churn.flags, ca=ca, build=build)
    askers = {seed: lambda seed=seed: ask(gate, seed) for seed in range(4)}
    results = together({"files": churn.files, "secrets": churn.secrets, "tenants": churn.tenants, **askers})
    gate.finish()

    seen = sum((result.result() or collections.Counter() for result in results.values()), collections.Counter())
    record_property("reviews", sum(seen.values()))
    assert all(seen[name, "grant"] for name in NAMES), seen
    assert seen["ns:tenant", 404] and seen["comes-and-goes", 404], seen
    assert {event["kind"] for event in gate.events("reloaded")} >= {
        "tokens", "kubeconfig", "tls", "client-ca", "deny-callers", "policy"}
    assert len(api.cluster("watched").lists()) > 2
