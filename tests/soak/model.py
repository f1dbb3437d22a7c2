"""What a cluster's tokens are, and so which answers are right. It knows nothing of how bootgate works."""
import random
import string
import time
from dataclasses import dataclass

from harness.objects import timestamp, token_secret

STALENESS = 10
# How far behind a live cache may be.
LIVE_LAG = 1
FLAWS = {
    "ok": {},
    "expired": {"expiration": timestamp(-60)},
    "no-auth-usage": {"usage-bootstrap-authentication": None},
    "bad-groups": {"auth-extra-groups": "system:masters"},
}


def word(length):
    return "".join(random.choices(string.ascii_lowercase + string.digits, k=length))


@dataclass(frozen=True)
class Version:
    """One version of a token's Secret. Its group is its own, so a grant shows which version made it."""
    token: str
    reason: str
    group: str

    def secret(self):
        return token_secret(self.token, {"auth-extra-groups": self.group, **FLAWS[self.reason]})


def verdict_of(version, token):
    """The reason, and the status in the reply."""
    reason = "not-found" if not version else "wrong-secret" if token != version.token else version.reason
    if reason != "ok":
        return reason, {"authenticated": False}
    user = {"username": f"system:bootstrap:{token[:6]}", "groups": ["system:bootstrappers", version.group]}
    return reason, {"authenticated": True, "user": user}


class Slot:
    """One token ID. After a change the old version may answer, until the new one has or the bound has passed."""

    def __init__(self, token_id):
        self.id = token_id
        self.current = self.previous = None
        self.changed = 0

    def settled(self, now, lag=STALENESS):
        return self.previous == self.current or now > self.changed + lag

    def draw(self):
        """A next version: None for a deletion, else with the same secret or a new one."""
        if self.current and random.random() < 0.3:
            return None
        token = self.current.token if self.current and random.random() < 0.5 else f"{self.id}.{word(16)}"
        return Version(token, random.choice(["ok"] * 5 + list(FLAWS)), f"system:bootstrappers:{word(8)}")

    def change(self, version):
        self.previous, self.current, self.changed = self.current, version, time.monotonic()

    def some_token(self):
        versions = [version for version in (self.current, self.previous) if version]
        return random.choice(versions).token if versions and random.random() < 0.9 else f"{self.id}.{word(16)}"

    def accepts(self, token, verdict, asked, lag):
        new, old = verdict_of(self.current, token), verdict_of(self.previous, token)
        if verdict == new != old:
            self.previous = self.current
        return verdict == new or (verdict == old and not self.settled(asked, lag))
