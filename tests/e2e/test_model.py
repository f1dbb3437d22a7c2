"""Random creates, updates, deletes and faults, with every answer checked against a model of the truth."""
import collections
import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from harness.client import GRANT, Reply
from harness.exchange import Exchange, status_object
from harness.objects import MISSING, secret_name, token_secret
from harness.wait import during, together

SEED = 1066
SECONDS = 18
BOUND = 2
WAIT = 2
# Each is a bootgate with clusters of its own: its build, and its --max-wait. They run at the same time.
GATES = [("asan", 0), ("asan", WAIT), ("tsan", WAIT)]
CLUSTERS_PER_GATE = 6
REVIEWERS_PER_CLUSTER = 2
# Contact is dated by its arrival, a moment after the server sent it.
TRANSIT = 0.25
# How far behind a live cache may be.
LIVE_LAG = 1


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
class Period:
    """An end that has not come yet is infinite, and so is the start of what has not begun."""
    start: float = math.inf
    end: float = math.inf

    def overlaps(self, start, end):
        return self.start < end and start < self.end

    def covers(self, start, end):
        return self.start < start and end < self.end


@dataclass
class Life:
    """When one token could truly be used, and when the cache first showed each half of that.
    A change takes time, so `perhaps` is dated from outside the changes and `surely` from inside them."""
    perhaps: Period = field(default_factory=Period)
    surely: Period = field(default_factory=Period)
    seen_alive: float = math.inf
    seen_dead: float = math.inf


@dataclass
class Review:
    token: str
    sent: float
    received: float
    reply: Reply
    said_live: bool


class Model:
    """One thread changes the cluster while others review. The answers are judged at the end."""

    def __init__(self, gate, wait, name, cluster):
        self.gate, self.wait, self.name, self.cluster = gate, wait, name, cluster
        self.rng = random.Random(f"{SEED}{name}")
        self.lives, self.current, self.reviews = {MISSING: Life()}, {}, []
        # When the cluster was faulty, when bootgate must have known, and when a silent watch hid changes from it.
        self.faults, self.known_faults, self.silences = [], [], []
        self.heal_at = None
        self.tally = collections.Counter()

    def change(self):
        """Creates a token, gives its ID a new secret, or deletes it. No secret is used twice."""
        token_id = f"model{self.rng.randrange(6)}"
        old, new, before = self.current.pop(token_id, None), Life(), time.monotonic()
        if old and self.rng.random() < 0.6:
            self.cluster.delete(secret_name(old))
        else:
            token = self.current[token_id] = f"{token_id}.{len(self.lives):016d}"
            self.lives[token] = new
            self.cluster.put(token_secret(token))
        after = time.monotonic()
        new.perhaps.start, new.surely.start = before, after
        if old:
            self.lives[old].surely.end, self.lives[old].perhaps.end = before, after

    def start_fault(self):
        outage, watch_fault = self.rng.choice([*OUTAGES, None, None]), self.rng.choice(WATCH_FAULTS)
        fault, known, refusals = Period(time.monotonic()), Period(), []

        def refuse(exchange):
            refusals.append(exchange)
            # A second request shows that the client has read the first one's refusal.
            if len(refusals) == 2:
                known.start = time.monotonic()
            outage(exchange)

        def fall_silent(exchange):
            silence = Period(fault.start)
            self.silences.append(silence)
            try:
                exchange.hang()
            finally:
                silence.end = time.monotonic()

        self.faults.append(fault)
        self.known_faults.append(known)
        if self.rng.random() < 0.3:
            self.cluster.compact()
        self.cluster.inject(refuse if outage else slowly, fall_silent if watch_fault is Exchange.hang else watch_fault)
        self.heal_at = time.monotonic() + self.rng.choice([0.3, 0.8, 1.5, 2.6, self.wait + BOUND])

    def heal(self):
        self.known_faults[-1].end = time.monotonic()
        self.cluster.heal()
        self.faults[-1].end, self.heal_at = time.monotonic(), None
        # No fault can start before this returns, so a bootgate that holds reviews has to answer it.
        self.review(MISSING)
        self.tally["just as a fault healed"] += 1

    def review(self, token):
        sent = time.monotonic()
        # The state matters only where it decides how late a grant may be.
        is_lately_dead = LIVE_LAG < sent - self.lives[token].perhaps.end < BOUND + TRANSIT
        said_live = is_lately_dead and self.gate.clusters()[self.name]["state"] == "live"
        reply = self.gate.review(token, self.name)
        self.reviews.append(Review(token, sent, time.monotonic(), reply, said_live))

    def keep_reviewing(self, number):
        rng = random.Random(f"{SEED}{self.name}/{number}")
        for _ in during(SECONDS, 0.05):
            self.review(rng.choice([MISSING, *list(self.lives)[-12:]]))

    def keep_changing(self):
        for _ in during(SECONDS, 0.02):
            roll = self.rng.random()
            if self.heal_at and time.monotonic() > self.heal_at:
                self.heal()
            elif roll < 0.015 and not self.heal_at:
                self.start_fault()
            elif roll < 0.15:
                self.change()
        if self.heal_at:
            self.heal()

    def lag(self, review):
        """How old a truth the answer may give. A skip is itself a claim to be live."""
        is_hidden = any(each.overlaps(review.sent - LIVE_LAG, review.received) for each in self.silences)
        if not is_hidden and (review.said_live or review.reply.answer == "skip"):
            return LIVE_LAG
        return BOUND + TRANSIT

    def judge(self, review):
        life, reply, sent, received = self.lives[review.token], review.reply, review.sent, review.received
        story = f"{self.name}: {reply.verdict} in {review}\n{life}\nfaults: {self.faults}\nsilences: {self.silences}"
        earliest = sent - self.lag(review)
        knows_of_fault = any(each.covers(sent, received) for each in self.known_faults)
        if reply.answer == "grant":
            assert life.perhaps.overlaps(earliest, received), f"a grant past the bound; {story}"
            assert sent < life.seen_dead, f"a deleted token came back; {story}"
            life.seen_alive = min(life.seen_alive, received)
        elif reply.answer == "skip":
            assert not knows_of_fault, f"a skip from a cache that is not live; {story}"
            assert not life.surely.covers(earliest, received), f"a skip past the bound; {story}"
        else:
            assert reply.reason in ("cache-interrupted", "cache-stale"), story
            was_faulty = any(each.overlaps(sent, received) for each in self.faults)
            assert was_faulty or not self.wait, f"a failure for a cluster that was healthy throughout; {story}"
        if life.seen_alive < sent and (reply.answer == "skip" or reply.reason == "cache-interrupted"):
            assert life.surely.end < received, f"a live token was lost; {story}"
            life.seen_dead = min(life.seen_dead, received)
        met_healing = any(sent < each.end < received and each.start < sent for each in self.known_faults)
        self.tally.update({reply.reason: 1, "during a known fault": knows_of_fault,
                           "after deletion": life.seen_dead < sent, "lately deleted, and live": review.said_live,
                           "held until a fault healed": met_healing and reply.answer != "failure"})

    def run(self):
        self.gate.await_review(MISSING, self.name, "not-found")
        with ThreadPoolExecutor(REVIEWERS_PER_CLUSTER) as pool:
            reviewers = pool.map(self.keep_reviewing, range(REVIEWERS_PER_CLUSTER))
            self.keep_changing()
            list(reviewers)
        self.gate.until(self.converged, 30, f"{self.name} to converge", 0.3)

    def converged(self):
        return all(reply.verdict == GRANT if token in self.current.values() else reply.answer == "skip"
                   for token in self.lives for reply in [self.gate.review(token, self.name)])


def test_no_answer_is_wrong_and_no_healthy_cluster_fails_a_review_that_may_wait(api, serve, record_property):
    models = []
    for build, wait in GATES:
        names = [f"{build}-{wait}s-{number}" for number in range(CLUSTERS_PER_GATE)]
        for name in names:
            api.cluster(name).page_size = 2
        gate = serve(*(f"--kubeconfig={name}={api.kubeconfig(name)}" for name in names),
                     f"--max-staleness={BOUND}s", f"--max-wait={wait}s", build=build)
        models += [Model(gate, wait, name, api.cluster(name)) for name in names]
    for result in together({model: model.run for model in models}).values():
        result.result()

    tallies = collections.defaultdict(collections.Counter)
    for model in models:
        for review in sorted(model.reviews, key=lambda review: review.sent):
            model.judge(review)
        tallies[model.wait].update(model.tally)
    record_property("tallies", {wait: dict(tally) for wait, tally in tallies.items()})
    for tally in tallies.values():
        for case in ["ok", "not-found", "wrong-secret", "during a known fault", "after deletion",
                     "lately deleted, and live", "just as a fault healed"]:
            assert tally[case] >= 10, tallies
    assert min(tallies[0]["cache-interrupted"], tallies[0]["cache-stale"]) >= 10, tallies
    assert min(tallies[WAIT]["cache-stale"], tallies[WAIT]["held until a fault healed"]) >= 10, tallies
    for gate, wait in {model.gate: model.wait for model in models}.items():
        assert bool(gate.audit(held=True)) == bool(wait)
