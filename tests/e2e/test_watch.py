"""How a watched cluster reads events, retries and relists."""
import json
import threading
import time

import pytest

from harness.client import GRANT, INTERRUPTED, NOT_FOUND, STALE, SYNCING
from harness.objects import MISSING, OTHER, TOKEN, kubeconfig, numbered_token, secret, secret_name, token_secret, write
from harness.scripted import ScriptedApi
from harness.shims import slow_resolver
from harness.traffic import Traffic
from harness.wait import during, until


def gaps(cluster):
    times = [exchange.time for exchange in cluster.lists()]
    return [later - earlier for earlier, later in zip(times, times[1:])]


def test_retries_back_off_with_jitter_to_at_most_10_s(api, serve):
    clusters = [api.cluster(f"c{number}") for number in range(8)]
    for number, cluster in enumerate(clusters):
        cluster.inject(requests=lambda exchange: exchange.fail(500))
        api.kubeconfig(f"c{number}")
    gate = serve("--kubeconfig-dir", api.kubeconfigs)
    # Doubling from 0.25 s with no ceiling, the eighth wait would be 16 s or more.
    until(lambda: all(len(gaps(cluster)) >= 8 for cluster in clusters), 50, "eight retries", 0.5)
    for cluster in clusters:
        assert gaps(cluster)[0] < 2 and 4 < gaps(cluster)[7] and max(gaps(cluster)) < 10.5
    eighth = [gaps(cluster)[7] for cluster in clusters]
    assert max(eighth) - min(eighth) > 0.3
    assert len(gate.events("cluster-state", cluster="c0")) == 1


@pytest.mark.parametrize("code", [429, 503])
def test_retry_after_is_honoured(api, serve, code):
    cluster = api.cluster("busy", TOKEN)
    cluster.inject(requests=lambda exchange: (cluster.heal(), exchange.fail(code, {"Retry-After": 3})))
    gate = serve("--kubeconfig", api.kubeconfig("busy"), "--max-wait=0s")
    gate.await_review(TOKEN, None, "grant")
    assert gaps(cluster)[0] >= 2.95


def test_a_review_before_the_first_list_ends_is_a_failure(api, serve):
    cluster, release = api.cluster("slow", TOKEN, OTHER), threading.Event()
    cluster.page_size = 1
    cluster.inject(requests=lambda exchange: "continue" in exchange.query and not release.wait(30) or NotImplemented)
    gate = serve("--kubeconfig", api.kubeconfig("slow"), "--max-wait=0s", ready=False)
    until(lambda: len(cluster.requests) == 2)
    assert {gate.review(token).verdict for token in (TOKEN, OTHER, MISSING)} == {SYNCING}
    assert gate.review("a.jwt.perhaps").answer == "skip"
    release.set()
    gate.await_review(OTHER, None, "grant")


def test_a_cluster_that_lists_but_cannot_watch_never_says_not_found(api, serve):
    cluster = api.cluster("half", TOKEN)
    cluster.inject(requests=lambda exchange: exchange.fail(403) if exchange.is_watch else NotImplemented)
    gate = serve("--kubeconfig", api.kubeconfig("half"), "--max-wait=0s")
    gate.await_review(MISSING, None, "cache-interrupted")
    for _ in during(2, 0.005):
        assert (gate.review(TOKEN).verdict, gate.review(MISSING).verdict) == (GRANT, INTERRUPTED)
    cluster.heal()
    gate.await_review(MISSING, None, "not-found")


def test_a_list_that_never_answers_is_given_up_and_tried_again(api, serve):
    cluster = api.cluster("mute", TOKEN)
    cluster.inject(requests=lambda exchange: (cluster.heal(), exchange.hang()))
    gate = serve("--kubeconfig", api.kubeconfig("mute"), "--max-staleness", "2s", "--max-wait=0s", ready=False)
    assert gate.review(MISSING).verdict == SYNCING
    gate.await_review(TOKEN, None, "grant", timeout=40)
    assert cluster.requests[0].closed()


def test_a_list_is_dated_from_its_first_request(api, serve):
    cluster = api.cluster("slow", *map(numbered_token, range(6)))
    cluster.page_size = 1
    cluster.inject(requests=lambda each: each.hang() if each.is_watch else time.sleep(0.5) or NotImplemented)
    gate = serve("--kubeconfig", api.kubeconfig("slow"), "--max-staleness", "2s", "--max-wait=0s", ready=False)
    for _ in during(5, 0.02):
        assert gate.review(numbered_token(0)).verdict in (SYNCING, STALE)


def test_empty_pages_do_not_end_a_list(api, serve):
    cluster = api.cluster("sparse", TOKEN).put(*(secret(f"aaa-{number}", {}) for number in range(5)))
    cluster.page_size = 2
    assert serve("--kubeconfig", api.kubeconfig("sparse")).review(TOKEN).verdict == GRANT


def test_events_may_be_split_anywhere_and_bookmarks_move_the_version(api, serve):
    cluster = api.cluster("split", TOKEN)
    gate = serve("--kubeconfig", api.kubeconfig("split"), "--max-staleness", "6s")
    events = [("ADDED", token_secret(OTHER, resourceVersion="70", annotations={"note": "\0\u00e9"})),
              ("DELETED", token_secret(TOKEN, resourceVersion="71")),
              ("BOOKMARK", {"kind": "Secret", "apiVersion": "v1", "metadata": {"resourceVersion": "99"}})]
    stream = "".join(json.dumps({"type": kind, "object": body}, ensure_ascii=False) + "\n" for kind, body in events)

    def dribble(exchange):
        cluster.heal()
        cluster.on_probe = lambda probe: probe.reply(200, {
            "kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "99"}, "items": []})
        exchange.begin()
        for byte in stream.encode():
            exchange.chunk(bytes([byte]))
        time.sleep(int(exchange.query["timeoutSeconds"]))
        exchange.end()

    cluster.inject(requests=dribble)
    until(lambda: cluster.requests[-1].query.get("resourceVersion") == "99", what="a watch from the bookmark")
    assert (gate.review(OTHER).verdict, gate.review(TOKEN).verdict) == (GRANT, NOT_FOUND)
    assert len(cluster.lists()) == 1


@pytest.mark.parametrize("arrival", ["list", "watch"])
def test_a_malformed_secret_fails_alone_and_its_older_version_is_gone(api, serve, arrival):
    cluster = api.cluster("east", TOKEN, OTHER)
    broken = token_secret(TOKEN)
    broken["data"]["expiration"] = "not base64!"
    if arrival == "list":
        cluster.put(broken)
    gate = serve("--kubeconfig", f"east={api.kubeconfig('east')}")
    if arrival == "watch":
        cluster.put(broken)
    assert gate.await_review(TOKEN, "east", "failure").reason == "internal"
    assert (gate.review(OTHER, "east").verdict, gate.review(MISSING, "east").verdict) == (GRANT, NOT_FOUND)
    gate.await_event("bad-object", cluster="east", namespace="kube-system", name=secret_name(TOKEN), kind="Secret")
    cluster.put(token_secret(TOKEN))
    gate.await_review(TOKEN, "east", "grant")


def test_a_secret_of_another_api_group_in_a_watch_grants_nothing(api, serve):
    cluster = api.cluster("east")
    gate = serve("--kubeconfig", api.kubeconfig("east"), "--max-wait=0s")
    gate.await_review(MISSING, None, "not-found")
    with Traffic(lambda: gate.review(TOKEN), NOT_FOUND, INTERRUPTED, ("failure", "internal"), interval=0.002):
        cluster.inject(requests=lambda exchange: exchange.fail(503), watches=lambda exchange: (
            exchange.event("ADDED", {**token_secret(TOKEN, resourceVersion="2"), "apiVersion": "example.com/v1"}),
            exchange.hang()))
        gate.await_review(TOKEN, None, "failure", timeout=3)


def test_a_planned_relist_follows_a_silent_restore_and_stays_live(api, serve):
    cluster = api.cluster("east", TOKEN)
    # A probe that is answered would find the restore first.
    cluster.on_probe = lambda exchange: exchange.fail(429)
    snapshot = cluster.snapshot()
    gate = serve("--kubeconfig", api.kubeconfig("east"), "--max-staleness", "3s", "--max-wait=0s")
    cluster.delete(secret_name(TOKEN))
    cluster.put(token_secret(OTHER))
    gate.await_review(OTHER, None, "grant")
    with Traffic(lambda: gate.review(MISSING), NOT_FOUND, interval=0.005):
        cluster.restore(snapshot)
        gate.await_review(TOKEN, None, "grant", timeout=8 * 3 + 3)
        assert gate.review(OTHER).verdict == NOT_FOUND
        cluster.delete(secret_name(TOKEN))
        gate.await_review(TOKEN, None, "not-found", timeout=5)


def test_a_hanging_name_lookup_holds_up_no_other_cluster_and_no_exit(api, serve, stack, tmp_path):
    hold = write(tmp_path / "hold", "held")
    named = stack.enter_context(ScriptedApi(tmp_path / "named", hosts=["slow.test", "quick.test"]))
    named.cluster("c", TOKEN)

    def add(name, host):
        return write(tmp_path / f"fleet/{name}.yaml", kubeconfig(named.url("c", host), named.ca.cert, {"token": "t"}))

    # More than any pool of resolver threads would hold.
    slow = [add(f"slow{number}", "slow.test") for number in range(12)]
    add("neighbour", "quick.test")
    gate = serve("--kubeconfig-dir", tmp_path / "fleet", "--max-staleness", "3s", "--max-wait=0s", ready=False,
                 **slow_resolver(tmp_path, hold))
    gate.await_review(MISSING, "neighbour", "not-found")
    with Traffic(lambda: gate.review(MISSING, "neighbour"), NOT_FOUND):
        slow[1].unlink()
        gate.await_review(TOKEN, "slow1", 404)
        add("late", "quick.test")
        gate.await_review(TOKEN, "late", "grant")
        # Long enough for the attempt to time out while its lookup still hangs.
        gate.await_event("cluster-state", cluster="slow0", timeout=30)
        for _ in during(4):
            assert gate.review(TOKEN, "slow0").verdict == SYNCING
        hold.unlink()
        gate.await_review(TOKEN, "slow0", "grant")

    write(hold, "held")
    add("last", "slow.test")
    gate.await_review(TOKEN, "last", "cache-syncing")
    stopping = time.monotonic()
    gate.finish()
    assert time.monotonic() - stopping < 10
