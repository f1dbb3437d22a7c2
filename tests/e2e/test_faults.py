"""List and watch faults from a scripted API server. They run at once, a cluster each, in one bootgate."""
import functools
import itertools
import threading
import time

import pytest

from harness.bootgate import Bootgate
from harness.client import GRANT, INTERRUPTED, NOT_FOUND, STALE
from harness.exchange import Exchange, status_object
from harness.objects import MISSING, OTHER, TOKEN, numbered_token, secret_name, token_secret, write
from harness.scripted import ScriptedApi
from harness.traffic import Traffic
from harness.wait import together, until

pytestmark = pytest.mark.xdist_group("faults")

BOUND = 5
FRESH = numbered_token(1)


def status(code):
    return lambda exchange, _: exchange.fail(code)


def in_stream(act):
    """Accepts the watch, acts, and then ends it on time, so that only the act can count as a fault."""
    def fault(exchange, _):
        exchange.begin()
        act(exchange)
        time.sleep(int(exchange.query["timeoutSeconds"]))
        exchange.end()
    return fault


def list_with(**fields):
    return lambda exchange, cluster: exchange.reply(200, {**cluster.page(exchange), **fields})


def on_page_two(fault):
    return lambda exchange, cluster: fault(exchange, cluster) if exchange.query.get("continue") else NotImplemented


def cut_body(exchange, _=None):
    exchange.send(b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"kind":"SecretList","apiVersion":"v1","items":[]}')
    exchange.close()


def cut_event(exchange):
    exchange.chunk(b'{"type":"DELETED","object":{"kind":"Secret","metadata":{"na')


def expired_page(exchange, _):
    # The token in this reply would continue from a newer version, which is not a consistent list.
    exchange.reply(410, {**status_object(410), "reason": "Expired", "metadata": {"continue": "inconsistent"}})


def plain(act):
    return lambda exchange, _: act(exchange)


GONE, DOWN = status(410), status(503)

# What happens to the next watch, and to every list until the fault is healed. Later watches would be served, so a
# client that went on without a list would look healthy and fail the test.
FAULTS = {
    "410-in-stream": (in_stream(lambda exchange: exchange.event("ERROR", status_object(410))), DOWN),
    "500-in-stream": (in_stream(lambda exchange: exchange.event("ERROR", status_object(500))), DOWN),
    "410-as-status": (GONE, DOWN),
    "410-on-page-two": (GONE, on_page_two(expired_page)),
    "500-on-page-two": (GONE, on_page_two(status(500))),
    **{f"http-{code}": (status(code), status(code)) for code in (401, 403, 404, 500, 502, 503, 504)},
    # A watch that gets 429 on a connection that stays open is resumed instead; see test_freshness.py.
    "http-429-and-close": (lambda exchange, _: exchange.fail(429, {"Connection": "close"}), status(429)),
    "429-on-lists-after-410": (GONE, status(429)),
    "redirect": (GONE, lambda exchange, _: exchange.reply(302, b"", {"Location": exchange.path})),
    "reset": (plain(Exchange.reset), plain(Exchange.reset)),
    "reset-in-stream": (in_stream(Exchange.reset), DOWN),
    "closed-in-stream": (in_stream(Exchange.close), DOWN),
    "closed-before-reply": (plain(Exchange.close), DOWN),
    "half-open-watch": (in_stream(Exchange.hang), DOWN),
    "silent": (plain(Exchange.hang), DOWN),
    "cut-event": (in_stream(cut_event), DOWN),
    "cut-list": (GONE, cut_body),
    "garbled-event": (in_stream(lambda exchange: exchange.chunk(b'{"type":\x00\xff}\n')), DOWN),
    "garbled-chunk": (in_stream(lambda exchange: exchange.send(b"not a size\r\n")), DOWN),
    "garbled-list": (GONE, lambda exchange, _: exchange.reply(200, b"<html>Sign in</html>")),
    "not-http": (GONE, lambda exchange, _: (exchange.send(b"SSH-2.0-x\r\n"), exchange.close())),
    "nameless-event": (in_stream(lambda exchange: exchange.event("DELETED", {
        "kind": "Secret", "apiVersion": "v1", "metadata": {"resourceVersion": "4"}})), DOWN),
    "unknown-event-type": (in_stream(lambda exchange: exchange.event("RENAMED", token_secret(TOKEN))), DOWN),
    "list-of-another-group": (GONE, list_with(apiVersion="image.openshift.io/v1")),
    "list-of-another-kind": (GONE, list_with(kind="ConfigMapList")),
    "list-without-version": (GONE, list_with(metadata={})),
    "list-items-not-an-array": (GONE, list_with(items="none")),
}


def inject(cluster, first_watch, lists):
    """Returns once the fault has struck. The client's last contact is no later than that."""
    struck = threading.Event()

    def answer(exchange):
        if not exchange.is_watch:
            return lists(exchange, cluster) if struck.is_set() else NotImplemented
        if struck.is_set():
            return NotImplemented
        struck.set()
        return first_watch(exchange, cluster)

    cluster.inject(requests=answer)
    assert struck.wait(15), "the watch was never renewed"


def live_through(gate, name, cluster, strike, heal):
    assert gate.review(OTHER, name).verdict == GRANT
    strike()
    struck = time.monotonic()
    # Even a silent fault is known before the bound passes.
    assert gate.await_review(MISSING, name, "failure", timeout=BOUND).verdict == INTERRUPTED
    cluster.delete(secret_name(OTHER))
    cluster.put(token_secret(FRESH))
    while (age := time.monotonic() - struck) < BOUND + 1:
        known, unknown = gate.review(TOKEN, name), gate.review(FRESH, name)
        assert known.verdict in ([GRANT, STALE] if age < BOUND else [STALE]), age
        assert unknown.verdict in ([INTERRUPTED, STALE] if age < BOUND else [STALE]), age
        assert name in unknown.json["status"]["error"]
        time.sleep(0.2)
    assert gate.review(TOKEN, name).verdict == STALE
    assert gate.review("not.a.bootstrap-token", name).verdict == ("skip", "not-bootstrap-token")

    heal()
    gate.await_review(MISSING, name, "not-found", timeout=15)
    assert [gate.review(token, name).verdict for token in (TOKEN, FRESH, OTHER)] == [GRANT, GRANT, NOT_FOUND]
    cluster.delete(secret_name(FRESH))
    gate.await_review(FRESH, name, "not-found", timeout=5)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with ScriptedApi(folder / "api") as api, ScriptedApi(folder / "lone") as lone:
        for name in [*FAULTS, "neighbour"]:
            api.cluster(name, TOKEN, OTHER).page_size = 1
            api.kubeconfig(name)
        api.cluster("410-on-page-two", numbered_token(2))
        lone.cluster("refused", TOKEN, OTHER)
        write(api.kubeconfigs / "refused.yaml", lone.config("refused"))
        with Bootgate(folder, "--kubeconfig-dir", api.kubeconfigs, f"--max-staleness={BOUND}s",
                      "--max-wait=0s") as gate:
            gate.until(lambda: {entry["state"] for entry in gate.clusters().values()} == {"live"})
            jobs = {"refused": lambda: live_through(gate, "refused", lone.cluster("refused"), lone.stop, lone.start)}
            for name, fault in FAULTS.items():
                cluster = api.cluster(name)
                jobs[name] = functools.partial(live_through, gate, name, cluster,
                                               functools.partial(inject, cluster, *fault), cluster.heal)
            tokens = itertools.cycle([TOKEN, MISSING])
            with Traffic(lambda: gate.review(next(tokens), "neighbour"), GRANT, NOT_FOUND) as neighbour:
                results = together(jobs)
        return gate, api, results, neighbour.seen


@pytest.mark.parametrize("fault", [*FAULTS, "refused"])
def test_a_fault_gives_failures_then_staleness_then_recovery(outcome, fault):
    gate, _, results, _ = outcome
    results[fault].result()
    states = [event["state"] for event in gate.events("cluster-state", cluster=fault)]
    assert [state for state, _ in itertools.groupby(states)] == states, "a state was logged once a retry"
    assert states.count("stale") == 1 and states[-1] == "live", states


def test_a_healthy_neighbour_has_no_failed_review(outcome, record_property):
    gate, _, _, seen = outcome
    record_property("reviews", sum(seen.values()))
    assert set(seen) == {GRANT, NOT_FOUND}
    assert [event["state"] for event in gate.events("cluster-state", cluster="neighbour")] == ["live"]


@pytest.mark.parametrize("fault, cause", [("http-401", "401"), ("http-403", "403"), ("http-404", "404"),
                                          ("410-in-stream", "410"), ("http-503", "503")])
def test_a_change_of_state_is_logged_with_its_cause(outcome, fault, cause):
    first = outcome[0].events("cluster-state", cluster=fault, state="interrupted")[0]
    assert cause in first["message"].replace(fault, "")


def test_a_list_starts_again_after_410_on_a_later_page(outcome):
    requests = outcome[1].cluster("410-on-page-two").requests
    assert "inconsistent" not in [exchange.query.get("continue") for exchange in requests]


def test_lists_are_consistent_and_watches_are_bounded(outcome):
    cluster = outcome[1].cluster("neighbour")
    watches = until(lambda: [exchange for exchange in cluster.requests if exchange.is_watch])
    for exchange in cluster.requests:
        assert exchange.path == "/clusters/neighbour/api/v1/namespaces/kube-system/secrets"
        assert exchange.query["fieldSelector"] == "type=bootstrap.kubernetes.io/token"
    assert all("limit" in each.query and "resourceVersion" not in each.query for each in cluster.lists())
    assert all(each.query["allowWatchBookmarks"] == "true" for each in watches)
    assert all(0 < int(each.query["timeoutSeconds"]) <= BOUND / 2 for each in watches)


def test_clusters_on_one_server_never_share_a_connection(outcome):
    # A closed connection's port can come round again, so compare the sockets themselves.
    owners = {}
    for name, cluster in outcome[1].clusters.items():
        for exchange in cluster.requests:
            assert owners.setdefault(exchange.connection, name) == name
    assert len(owners) > len(FAULTS)
