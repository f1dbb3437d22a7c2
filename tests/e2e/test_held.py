"""Reviews that are held until the cache can vouch for them."""
import json
import signal
import threading
import time

import pytest

from harness.client import GRANT, INTERRUPTED, NOT_FOUND, SYNCING, Client, Reply
from harness.exchange import Exchange
from harness.metrics import samples
from harness.objects import MISSING, OTHER, TOKEN, discovery_secret, token_review, token_secret, write
from harness.wait import during

# No test waits this out, so an answer that takes under SOON was not the deadline's.
LONG_WAIT = "--max-wait=20s"
SOON = 10


def unavailable(exchange):
    exchange.fail(503)


def stall(cluster):
    """Keeps the cluster's requests unanswered until the event that this returns is set."""
    release = threading.Event()
    cluster.inject(lambda _: release.wait(30) and NotImplemented)
    return release


class Pending:
    """A review that has been sent on a connection of its own."""

    def __init__(self, gate, token, cluster="default", pair=None, padding=0):
        self.connection = gate.client(pair).connection
        self.connection.timeout = SOON
        body = json.dumps(token_review(token)) + " " * padding
        self.connection.request("POST", f"/clusters/{cluster}/authenticate", body.encode())

    def reply(self):
        response = self.connection.getresponse()
        return Reply(response.status, response.headers, response.read())


def await_waiting(gate, count):
    gate.until(lambda: samples(gate, "bootgate_reviews_waiting") == [count], SOON, f"{count} held reviews")


def outcomes(gate):
    counts = {outcome: samples(gate, "bootgate_reviews_held_total", outcome=outcome)[0]
              for outcome in ["grant", "skip", "failure", "refused"]}
    return {outcome: count for outcome, count in counts.items() if count}


@pytest.fixture
def down(api):
    """A cluster that holds TOKEN, and answers 503 until it is healed."""
    cluster = api.cluster("down", TOKEN)
    cluster.inject(unavailable)
    api.kubeconfig("down")
    return cluster


@pytest.fixture
def serve_down(api, down, serve):
    return lambda *flags, **options: serve("--kubeconfig", api.kubeconfig("down"), *flags, **options)


def test_held_reviews_get_the_right_answers_and_are_each_recorded_once(down, serve_down):
    gate = serve_down(LONG_WAIT, "--threads=1")
    pending = [Pending(gate, token) for token in (TOKEN, MISSING, TOKEN[:7] + "0" * 16)]
    await_waiting(gate, 3)
    assert not gate.audit()
    down.heal()
    assert [each.reply().verdict for each in pending] == [GRANT, NOT_FOUND, ("skip", "wrong-secret")]

    # The connection serves on, and its next review is an ordinary one.
    pending[0].connection.request("POST", "/authenticate", json.dumps(token_review(TOKEN)))
    assert pending[0].reply().verdict == GRANT
    assert outcomes(gate) == {"grant": 1, "skip": 2}
    assert samples(gate, "bootgate_reviews_waiting") == [0]
    assert sum(samples(gate, "bootgate_reviews_total")) == 4
    assert samples(gate, "bootgate_review_duration_seconds_count") == [4]
    gate.finish()
    assert [line.get("held") for line in gate.audit()] == [True, True, True, None]
    assert TOKEN[7:] not in gate.stdout() + gate.stderr()


@pytest.mark.parametrize("flags, seconds", [([], 5), (["--max-wait=700ms"], 0.7)])
def test_at_the_deadline_the_failure_names_its_cause(serve_down, flags, seconds):
    gate = serve_down(*flags)
    asked = time.monotonic()
    reply = gate.review(TOKEN)
    assert seconds <= time.monotonic() - asked < seconds + 2
    assert reply.verdict == SYNCING and "503" in reply.json["status"]["error"]
    assert outcomes(gate) == {"failure": 1}


@pytest.mark.parametrize("flag, token, verdict", [
    ("--max-wait=0s", TOKEN, SYNCING), ("--observe", TOKEN, ("skip", "cache-syncing")),
    (LONG_WAIT, "a.jwt.perhaps", ("skip", "not-bootstrap-token"))])
def test_a_review_that_waiting_cannot_help_is_not_held(serve_down, flag, token, verdict):
    gate = serve_down(flag)
    assert gate.review(token).verdict == verdict
    assert not outcomes(gate)


def test_an_interrupted_cache_grants_what_it_has_and_holds_the_rest(api, serve):
    cluster = api.cluster("c", TOKEN)
    gate = serve("--kubeconfig", api.kubeconfig("c"), LONG_WAIT)
    cluster.inject(unavailable, Exchange.reset)
    gate.until(lambda: gate.clusters()["default"]["state"] == "interrupted")
    cluster.put(token_secret(OTHER))
    pending = Pending(gate, OTHER)
    await_waiting(gate, 1)
    assert gate.review(TOKEN).verdict == GRANT and not outcomes(gate)
    cluster.heal()
    assert pending.reply().verdict == GRANT


def test_a_token_made_between_two_watches_is_not_skipped(api, serve):
    cluster = api.cluster("c")
    gate = serve("--kubeconfig", api.kubeconfig("c"), "--max-staleness=6s", LONG_WAIT)
    gate.until(cluster.watching)
    asked, release = threading.Event(), threading.Event()

    def accept_late(_):
        asked.set()
        release.wait(30)
        return NotImplemented

    cluster.inject(accept_late)
    assert asked.wait(SOON)
    cluster.put(token_secret(TOKEN))
    pending = Pending(gate, TOKEN)
    await_waiting(gate, 1)
    release.set()
    assert pending.reply().verdict == GRANT


def test_a_403_does_not_wait_for_the_deadline(down, serve_down):
    down.inject(lambda exchange: exchange.fail(403))
    reply = Pending(serve_down(LONG_WAIT), TOKEN).reply()
    assert reply.verdict == SYNCING and "403" in reply.json["status"]["error"]


def test_the_policy_and_the_caller_are_judged_afresh(down, serve_down, ca, tmp_path):
    policy, denied = write(tmp_path / "policy.yaml", {"rules": []}), write(tmp_path / "denied", "# nobody\n")
    gate = serve_down(LONG_WAIT, "--policy", policy, "--deny-callers", denied, ca=ca)
    kept, leaked = ca.caller("default"), ca.caller("default")
    pending = [Pending(gate, TOKEN, pair=pair) for pair in (kept, leaked)]
    await_waiting(gate, 2)
    write(policy, {"rules": [{"clusters": ["default"], "frozen": True}]})
    write(denied, leaked.fingerprint().hex() + "\n")
    gate.await_event("reloaded", count=2)
    down.heal()
    assert [each.reply().verdict for each in pending] == [("skip", "policy-frozen"), (401, None)]
    assert outcomes(gate) == {"skip": 1, "refused": 1}


def test_a_name_waits_for_discovery_and_then_for_its_cluster(api, serve):
    management, tenant = api.cluster("management"), api.cluster("tenant", TOKEN)
    management.put(discovery_secret("secrets", "ns", "tenant", api.config("tenant")))
    discovery, listing = stall(management), stall(tenant)
    gate = serve("--discover=secrets", "--discover-kubeconfig", api.kubeconfig("management"), LONG_WAIT, ready=False)
    known, unknown = Pending(gate, TOKEN, "ns:tenant"), Pending(gate, TOKEN, "ns:unknown")
    await_waiting(gate, 2)
    discovery.set()
    assert unknown.reply().status == 404
    await_waiting(gate, 1)
    listing.set()
    assert known.reply().verdict == GRANT
    assert outcomes(gate) == {"grant": 1, "refused": 1}


def test_a_review_does_not_outwait_its_cluster(api, down, serve):
    gate = serve("--kubeconfig-dir", api.kubeconfigs, LONG_WAIT)
    pending = Pending(gate, TOKEN, "down")
    await_waiting(gate, 1)
    (api.kubeconfigs / "down.json").unlink()
    assert pending.reply().status == 404


def test_a_caller_that_hangs_up_leaves_nothing_behind(serve_down):
    gate = serve_down("--max-wait=2s")
    pending = Pending(gate, TOKEN)
    await_waiting(gate, 1)
    pending.connection.close()
    await_waiting(gate, 0)
    gate.until(lambda: samples(gate, "bootgate_connections") == [1])


def test_a_connection_that_is_dropped_at_the_limit_ends_its_hold(serve_down):
    # With this many descriptors, a caller may have 64 connections.
    gate = serve_down(LONG_WAIT, "--metrics-listen=127.0.0.1:0", wrapper=["prlimit", "--nofile=256"])
    metrics = Client(f"http://{gate.listening('metrics')}")
    pending = []
    for count in range(1, 65):
        pending.append(Pending(gate, TOKEN))
        gate.until(lambda: samples(metrics, "bootgate_reviews_waiting") == [count], interval=0.005)
    pending.append(Pending(gate, TOKEN))
    gate.until(lambda: outcomes(metrics) == {"failure": 1}, SOON, "the oldest hold to end")
    with pytest.raises(ConnectionError):
        pending[0].reply()


def test_held_reviews_keep_none_of_the_memory_that_large_ones_share(serve_down, down):
    gate = serve_down(LONG_WAIT)
    pending = []
    for count in range(1, 13):
        pending.append(Pending(gate, TOKEN, padding=2_000_000))
        await_waiting(gate, count)
    down.heal()
    assert {each.reply().verdict for each in pending} == {GRANT}


def test_a_review_may_be_held_past_the_deadline_of_a_request(serve_down):
    gate = serve_down("--max-wait=17s")
    assert gate.review(TOKEN).verdict == SYNCING
    assert samples(gate, "bootgate_connections_dropped_total") == [0, 0]


def test_a_flood_at_a_dead_cluster_is_bounded_and_delays_no_other(api, serve):
    dead, late = api.cluster("dead"), api.cluster("late", TOKEN)
    api.cluster("well", TOKEN)
    for name in api.clusters:
        api.kubeconfig(name)
    late.inject(unavailable)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, LONG_WAIT, build="tsan")
    dead.inject(unavailable, Exchange.reset)
    gate.until(lambda: gate.clusters()["dead"]["state"] == "interrupted")
    flood = [Pending(gate, MISSING, "dead") for _ in range(1024)]
    await_waiting(gate, 1024)

    began, overflows = time.monotonic(), 0
    for _ in during(4, 0.01):
        assert Pending(gate, MISSING, "dead").reply().verdict == INTERRUPTED
        overflows += 1
        assert gate.review(TOKEN, "well").verdict == GRANT
    attempts = [each for each in [*dead.requests, *dead.probes] if each.time > began]
    assert 2 <= len(attempts) <= time.monotonic() - began + 1
    assert samples(gate, "bootgate_hold_overflows_total") == [overflows]

    # Another cluster still has room to wait, and is answered while the flood is held.
    pending = Pending(gate, TOKEN, "late")
    await_waiting(gate, 1025)
    late.heal()
    assert pending.reply().verdict == GRANT
    assert outcomes(gate) == {"grant": 1}
    dead.heal()
    assert {each.reply().verdict for each in flood} == {NOT_FOUND}


@pytest.mark.parametrize("build", ["asan", "tsan"])
def test_shutdown_answers_every_held_review(api, down, serve, build):
    api.cluster("dead").inject(unavailable)
    api.kubeconfig("dead")
    gate = serve("--kubeconfig-dir", api.kubeconfigs, LONG_WAIT, build=build)
    lucky = Pending(gate, TOKEN, "down")
    unlucky = [Pending(gate, TOKEN, "dead") for _ in range(50)]
    await_waiting(gate, 51)
    gate.send(signal.SIGTERM)
    gate.await_event("stopping")
    down.heal()
    assert lucky.reply().verdict == GRANT
    assert {each.reply().verdict for each in unlucky} == {SYNCING}
    assert gate.child.wait(SOON) == 0
    assert len(gate.audit(held=True)) == 51
