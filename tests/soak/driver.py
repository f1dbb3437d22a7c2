"""Changes one cluster, reviews its tokens, and judges every answer."""
import collections
import random
import time

from model import STALENESS, Slot, word

REVIEWS_PER_SECOND = 40
REVIEWS_PER_CONNECTION = 100
# Every cluster uses the same IDs, so an answer from the wrong one shows.
IDS = [f"id{number:04d}" for number in range(30)]


class Driver:
    def __init__(self, source, server, certificates):
        self.source, self.server, self.certificates = source, server, certificates
        self.slots = [Slot(token_id) for token_id in IDS]
        self.counts = collections.Counter()
        self.client = self.client_for = None

    def run(self, stop):
        disturb_at = time.monotonic() + self.source.period * random.uniform(0.5, 1)
        while not stop.wait(1 / REVIEWS_PER_SECOND):
            self.source.tend()
            if time.monotonic() > disturb_at and (what := self.source.disturb()):
                self.counts[what] += 1
                disturb_at = time.monotonic() + self.source.period * random.uniform(0.7, 1.3)
            slot = random.choice(self.slots)
            if self.source.writable and slot.settled(time.monotonic()) and random.random() < 0.1:
                version = slot.draw()
                self.source.store(slot.current, version)
                slot.change(version)
                self.counts["token changes"] += 1
            self.review(slot)

    def connect(self):
        wanted = self.source.name, self.certificates.issuer
        if self.client_for != wanted or self.counts["reviews"] % REVIEWS_PER_CONNECTION == 0:
            if self.client:
                self.client.close()
            self.client_for = wanted
            self.client = self.server.client(self.certificates.issuer.caller(self.source.name))
            self.counts["connections"] += 1

    def review(self, slot):
        self.connect()
        # Now and then an ID never seen before, to fill the history, or a token of another shape.
        odds = random.random()
        slot = Slot("x" + word(5)) if odds < 0.15 else slot
        foreign = odds < 0.05
        token = "eyJ" + "x" * random.choice([900, 40_000]) if foreign else slot.some_token()
        asked = time.monotonic()
        reply = self.client.review(token, self.source.name, random.choice(["v1", "v1beta1"]))
        self.counts.update(["reviews", f"answered {reply.answer}"])
        assert self.is_right(slot, token, foreign, reply, asked), (
            f"wrong answer in {self.source.name} at {asked:.1f} for {token[:23]}: {reply.reason} {reply.body}\n"
            f"{vars(slot)}\n{vars(self.source)}")

    def is_right(self, slot, token, foreign, reply, asked):
        source = self.source
        if reply.answer == 404:
            expected = asked < source.unknown_until
            source.found_unknown()
            return expected
        if reply.status != 200:
            return False
        if foreign:
            return reply.verdict == ("skip", "not-bootstrap-token")
        if reply.answer == "failure":
            return asked < source.sick_until and reply.reason.startswith("cache-")
        if reply.answer == "skip":
            source.recovered(asked)
        if asked >= source.cut_off + STALENESS:
            return False
        return slot.accepts(token, (reply.reason, reply.json["status"]), asked, source.lag(reply.answer))
