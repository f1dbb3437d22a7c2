"""Random creates, updates, deletes and faults, with every answer checked against a model of the truth."""
import collections
import math
import random
import time
from dataclasses import dataclass

from harness.client import GRANT
from harness.exchange import Exchange, status_object
from harness.objects import MISSING, secret_name, token_secret
from harness.wait import together

SEED = 1066
CLUSTERS = 12
SECONDS = 20
BOUND = 2
# Contact is dated by its arrival, a moment after the server sent it.
TRANSIT = 0.25


def gone(exchange):
    exchange.event("ERROR", status_object(410))
    exchange.end()


def slowly(exchange):
    time.sleep(0 if exchange.is_watch else 0.1)
    return NotImplemented


WATCH_FAULTS = [gone, Exchange.reset, Exchange.close, Exchange.hang, lambda each: (each.chunk(b"}{\n"), each.hang())]
OUTAGES = [lambda each: each.fail(503), lambda each: each.fail(401), lambda each: each.fail(404),
           lambda each: each.reply(200, b"{}") if not each.is_watch else each.fail(410)]


@dataclass
class Life:
    """When one token could truly be used, and how far through that life the cache has shown itself to be."""
    born: float
    died: float = math.inf
    seen_alive: bool = False
    seen_dead: bool = False


class Model:
    def __init__(self, gate, name, cluster, rng):
        self.gate, self.name, self.cluster, self.rng = gate, name, cluster, rng
        self.lives, self.current = {}, {}
        self.refusals, self.heal_at = [], None
        self.tally = collections.Counter()

    def change(self):
        """Creates a token, gives its ID a new secret, or deletes it. No secret is used twice."""
        token_id = f"model{self.rng.randrange(6)}"
        old = self.current.pop(token_id, None)
        if old and self.rng.random() < 0.6:
            self.cluster.delete(secret_name(old))
        else:
            token = self.current[token_id] = f"{token_id}.{len(self.lives):016d}"
            self.lives[token] = Life(time.monotonic())
            self.cluster.put(token_secret(token))
        if old:
            self.lives[old].died = time.monotonic()

    def start_fault(self):
        outage, refusals = self.rng.choice([*OUTAGES, None, None]), []

        def refuse(exchange):
            refusals.append(exchange)
            outage(exchange)

        if self.rng.random() < 0.3:
            self.cluster.compact()
        self.cluster.inject(refuse if outage else slowly, self.rng.choice(WATCH_FAULTS))
        self.refusals = refusals
        self.heal_at = time.monotonic() + self.rng.choice([0.3, 0.8, 1.5, 2.6])

    def heal(self):
        self.cluster.heal()
        self.refusals, self.heal_at = [], None

    def review(self):
        token = self.rng.choice([MISSING, *list(self.lives)[-12:]])
        life = self.lives.get(token) or Life(math.inf)
        # A second request shows that the client has read the first one's refusal.
        knows_of_fault = len(self.refusals) >= 2
        sent = time.monotonic()
        reply = self.gate.review(token, self.name)
        earliest = sent - BOUND - TRANSIT
        story = f"{self.name}: {reply.verdict} for {token} at {sent}: {life}"
        if reply.answer == "grant":
            assert life.born < sent and life.died > earliest, f"a grant past the bound; {story}"
            assert not life.seen_dead, f"a deleted token came back; {story}"
            life.seen_alive = True
        elif reply.answer == "skip":
            assert not knows_of_fault, f"a skip from a cache that is not live; {story}"
            assert life.born > earliest or life.died < sent, f"a skip past the bound; {story}"
        else:
            assert reply.reason in ("cache-interrupted", "cache-stale"), story
        if life.seen_alive and (reply.answer == "skip" or reply.reason == "cache-interrupted"):
            assert life.died < sent, f"a live token was lost; {story}"
            life.seen_dead = True
        self.tally.update({reply.reason: 1, "during a known fault": knows_of_fault, "after deletion": life.seen_dead})

    def run(self):
        self.gate.await_review(MISSING, self.name, "not-found")
        end = time.monotonic() + SECONDS
        while (now := time.monotonic()) < end:
            roll = self.rng.random()
            if self.heal_at and now > self.heal_at:
                self.heal()
            elif roll < 0.015 and not self.heal_at:
                self.start_fault()
            elif roll < 0.15:
                self.change()
            else:
                self.review()
            time.sleep(0.02)
        self.heal()
        self.gate.until(self.converged, 30, f"{self.name} to converge", 0.3)
        return self.tally

    def converged(self):
        return all(reply.verdict == GRANT if life.died == math.inf else reply.answer == "skip"
                   for token, life in self.lives.items() for reply in [self.gate.review(token, self.name)])


def test_no_answer_is_past_the_bounds_or_a_skip_from_a_sick_cache_or_a_revival(api, serve, record_property):
    names = [f"c{number}" for number in range(CLUSTERS)]
    for name in names:
        api.cluster(name).page_size = 2
        api.kubeconfig(name)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-staleness", f"{BOUND}s")
    results = together({name: Model(gate, name, api.cluster(name), random.Random(f"{SEED}{name}")).run
                        for name in names})
    tally = sum((result.result() for result in results.values()), collections.Counter())
    record_property("tally", dict(tally))
    for case in ["ok", "not-found", "wrong-secret", "cache-interrupted", "cache-stale", "during a known fault",
                 "after deletion"]:
        assert tally[case] >= 10, tally
