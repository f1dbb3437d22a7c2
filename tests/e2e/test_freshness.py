"""What `live` promises while lists are slow or throttled and etcd is away. Each case has a cluster of its own."""
import functools
import threading
import time

import pytest

from harness.bootgate import Bootgate
from harness.client import GRANT, INTERRUPTED, NOT_FOUND, STALE
from harness.exchange import Exchange, status_object
from harness.objects import MISSING, OTHER, TOKEN, numbered_token, secret, secret_name, token_secret
from harness.scripted import ScriptedApi
from harness.shims import short_lived_connections
from harness.traffic import Traffic
from harness.wait import during, together, until

pytestmark = pytest.mark.xdist_group("freshness")

BOUND = 5
# A relist is planned within 7.5 bounds, and starts when a watch ends.
RELIST_WITHIN = 8 * BOUND + 1


class Case:
    """One cluster, as the API server and as bootgate see it."""

    def __init__(self, gate, api, name):
        self.gate, self.api, self.name, self.cluster = gate, api, name, api.cluster(name)
        self.made = 0

    def verdict(self, token):
        return self.gate.review(token, self.name).verdict

    def events(self):
        return self.gate.events("cluster-state", cluster=self.name)

    def states(self):
        return [event["state"] for event in self.events()]

    def status(self):
        return str(self.gate.clusters()[self.name])

    def watches(self):
        return [each for each in list(self.cluster.requests) if each.is_watch]

    def move_version(self):
        """Changes a Secret that is no token, so that the watch falls behind the probes."""
        self.cluster.put(secret("unrelated", {}))

    def on_lists(self, answer):
        self.cluster.inject(requests=lambda exchange: NotImplemented if exchange.is_watch else answer(exchange))

    def await_relist(self):
        until(lambda: self.move_version() or len(self.cluster.lists()) > 1, RELIST_WITHIN, "a relist", 0.2)

    def slow_down_lists(self, seconds):
        """A list gives what was there when it began. Returns an event that is set once one has been answered."""
        answered = threading.Event()

        def answer(exchange):
            page = self.cluster.page(exchange)
            time.sleep(seconds)
            exchange.reply(200, page)
            answered.set()

        self.on_lists(answer)
        return answered

    def follows_changes(self):
        self.made += 1
        token = numbered_token(self.made)
        self.cluster.put(token_secret(token))
        self.gate.await_review(token, self.name, "grant", timeout=1)
        self.cluster.delete(secret_name(token))
        self.gate.await_review(token, self.name, "not-found", timeout=1)

    def follows_changes_through(self, answered):
        """The late list holds OTHER, and must not bring it back."""
        self.cluster.delete(secret_name(OTHER))
        self.gate.await_review(OTHER, self.name, "not-found", timeout=1)
        for _ in during(15, 0.1):
            self.follows_changes()
            if answered.is_set():
                break
        assert answered.is_set()
        for _ in during(1):
            assert (self.verdict(TOKEN), self.verdict(OTHER)) == (GRANT, NOT_FOUND)
        assert self.states() == ["live"]


def a_slow_relist_hides_no_change(case):
    answered = case.slow_down_lists(8)
    case.await_relist()
    case.follows_changes_through(answered)


def a_slow_list_after_a_rotation_hides_no_change(case):
    answered = case.slow_down_lists(5)
    case.api.kubeconfig(case.name, user={"token": "new"})
    until(lambda: case.cluster.lists()[-1].user == "new")
    case.follows_changes_through(answered)
    until(lambda: [watch.user for watch in case.cluster.watching()] == ["new"])


def a_slow_list_that_fails_is_named_and_breaks_nothing(case):
    case.on_lists(lambda exchange: time.sleep(1) or exchange.fail(504))
    case.await_relist()
    until(lambda: "504" in case.events()[-1]["message"])
    case.follows_changes()
    assert set(case.states()) == {"live"}


def throttled_lists_are_named_and_break_nothing(case):
    def throttle(exchange):
        exchange.fail(429, {"Retry-After": 1})

    case.cluster.on_probe = throttle
    case.on_lists(throttle)
    case.await_relist()
    for _ in during(BOUND + 1, 0.2):
        case.follows_changes()
    assert set(case.states()) == {"live"} and "throttles" in case.status()
    case.cluster.on_probe = None
    case.cluster.heal()
    until(lambda: "throttles" not in case.status())


def resumes_without_a_list(case, throttle):
    case.cluster.inject(requests=throttle)
    case.gate.await_review(MISSING, case.name, "cache-interrupted")
    assert "429" in case.status()
    version = case.watches()[-1].query["resourceVersion"]
    case.cluster.delete(secret_name(OTHER))
    case.cluster.heal()
    case.gate.await_review(OTHER, case.name, "not-found")
    assert [watch.query["resourceVersion"] for watch in case.watches()].count(version) >= 2
    assert len(case.cluster.lists()) == 1


def a_watch_resumes_after_a_429_status(case):
    resumes_without_a_list(case, lambda exchange: exchange.fail(429, {"Retry-After": 1}))


def a_watch_resumes_after_a_429_event(case):
    resumes_without_a_list(case, lambda exchange: (
        exchange.begin(), exchange.event("ERROR", status_object(429)), exchange.end()))


def goes_stale_without_etcd(case, answer):
    """Watches are still accepted, and end cleanly with a bookmark."""
    case.cluster.bookmarks = True
    case.cluster.on_probe = answer
    case.on_lists(answer)
    cut = time.monotonic()
    case.gate.await_review(MISSING, case.name, "failure", timeout=BOUND)
    assert "probe" in case.gate.await_event("cluster-state", 2, cluster=case.name)["message"]
    time.sleep(max(0, cut + BOUND - time.monotonic()))
    for _ in during(BOUND, 0.2):
        assert case.verdict(TOKEN) == STALE
    case.cluster.on_probe = None
    case.cluster.heal()
    case.gate.await_review(MISSING, case.name, "not-found")


def a_probe_that_hangs_is_no_contact(case):
    goes_stale_without_etcd(case, Exchange.hang)


def a_probe_that_fails_is_no_contact(case):
    goes_stale_without_etcd(case, lambda exchange: exchange.fail(500))


def bookmarks_make_relists_needless(case):
    case.cluster.bookmarks = True
    for _ in during(RELIST_WITHIN, 0.2):
        case.move_version()
    assert (len(case.cluster.lists()), case.states()) == (1, ["live"])


def without_bookmarks_it_relists_and_stays_live(case):
    with Traffic(lambda: case.gate.review(MISSING, case.name), NOT_FOUND, interval=0.05):
        case.await_relist()
        case.follows_changes()
    assert case.states() == ["live"]


def a_version_that_goes_back_is_found_by_the_next_probe(case):
    before = case.cluster.snapshot()
    case.cluster.delete(secret_name(TOKEN))
    case.gate.await_review(TOKEN, case.name, "not-found")
    case.cluster.restore(before)
    case.gate.await_review(TOKEN, case.name, "grant", timeout=BOUND + 1)
    assert "older version" in case.events()[1]["message"]


def a_buffered_watch_is_named_and_never_live(case):
    def buffer(exchange):
        if not exchange.is_watch:
            return NotImplemented
        time.sleep(int(exchange.query["timeoutSeconds"]))
        exchange.begin()
        exchange.end()

    case.cluster.inject(requests=buffer)
    until(lambda: "proxy_buffering" in case.status())
    for _ in during(BOUND + 1, 0.1):
        assert (case.verdict(TOKEN), case.verdict(MISSING)) == (GRANT, INTERRUPTED)


CASES = {case.__name__: case for case in [
    a_slow_relist_hides_no_change, a_slow_list_after_a_rotation_hides_no_change,
    a_slow_list_that_fails_is_named_and_breaks_nothing, throttled_lists_are_named_and_break_nothing,
    a_watch_resumes_after_a_429_status, a_watch_resumes_after_a_429_event, a_probe_that_hangs_is_no_contact,
    a_probe_that_fails_is_no_contact, bookmarks_make_relists_needless, without_bookmarks_it_relists_and_stays_live,
    a_version_that_goes_back_is_found_by_the_next_probe, a_buffered_watch_is_named_and_never_live]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """No review is held, so that each answer shows the state of the cache at that moment."""
    folder = tmp_path_factory.mktemp("freshness")
    names = {case: f"c{number}" for number, case in enumerate(CASES)}
    with ScriptedApi(folder / "api") as api:
        for name in names.values():
            api.cluster(name, TOKEN, OTHER)
            api.kubeconfig(name)
        with Bootgate(folder, "--kubeconfig-dir", api.kubeconfigs, f"--max-staleness={BOUND}s",
                      "--max-wait=0s") as gate:
            gate.until(lambda: {entry["state"] for entry in gate.clusters().values()} == {"live"})
            return together({case: functools.partial(CASES[case], Case(gate, api, name))
                             for case, name in names.items()})


@pytest.mark.parametrize("case", CASES)
def test_freshness(results, case):
    results[case].result()


def test_a_page_size_that_has_shrunk_grows_back(api, serve):
    cluster = api.cluster("east", *map(numbered_token, range(6)))
    cluster.page_size = 1
    cluster.inject(requests=lambda exchange: (cluster.heal(), exchange.reply(200, b" " * (33 << 20))))
    serve("--kubeconfig", api.kubeconfig("east")).await_review(numbered_token(5), None, "grant")
    limits = [int(each.query["limit"]) for each in list(cluster.requests) if not each.is_watch]
    assert limits[1] < limits[2] < limits[0] == limits[-1]


def test_a_connection_outlives_the_lifetime_that_libcurl_gives_it_by_default(api, serve, tmp_path):
    cluster = api.cluster("east", TOKEN)
    gate = serve("--kubeconfig", api.kubeconfig("east"), "--max-staleness=4s", **short_lived_connections(tmp_path))
    until(lambda: cluster.requests[-1].time - cluster.requests[0].time > 3)
    assert len({each.connection for each in list(cluster.requests)}) == 1
    assert [event["state"] for event in gate.events("cluster-state")] == ["live"]
