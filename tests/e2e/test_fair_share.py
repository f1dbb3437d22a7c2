"""Greedy tenants beside ordinary ones. The only bound on time here is the second that `live` promises."""
import time

import pytest

from harness import greedy
from harness.client import GRANT, NOT_FOUND
from harness.exchange import Exchange
from harness.objects import MISSING, TOKEN, secret_name
from harness.traffic import Traffic
from strain.usage import MIB, memory

pytestmark = pytest.mark.alone

LARGE = "000000.0123456789abcdef"


def add_clusters(api, prefix, count, way=None):
    names = [f"{prefix}{number}" for number in range(count)]
    for name in names:
        api.cluster(name, TOKEN).inject(requests=way)
        api.kubeconfig(name)
    return names


def await_live(gate, names, timeout):
    gate.until(lambda: all(entry["state"] == "live" for name, entry in gate.clusters().items() if name in names),
               timeout, "the ordinary clusters to be live", 0.1)


def revocation_seconds(api, gate, name):
    api.cluster(name).delete(secret_name(TOKEN))
    deleted = time.monotonic()
    while gate.review(TOKEN, name).verdict == GRANT:
        assert time.monotonic() - deleted < 1, f"{name} still grants"
    return time.monotonic() - deleted


def never_left_live(gate, names):
    return {line["state"] for line in gate.events("cluster-state") if line["cluster"] in names} == {"live"}


@pytest.mark.parametrize("way, count", [(greedy.flood_events, 1), (greedy.flood_chunk_extension, 1),
                                        (greedy.endless_pages, 1), (greedy.large_tokens(200), 4)],
                         ids=["events", "framing", "pages", "large-tokens"])
def test_ordinary_clusters_sync_stay_live_and_revoke_beside_greedy_ones(api, serve, record_property, way, count):
    add_clusters(api, "a-greedy", count, way)
    names = add_clusters(api, "c", 100)
    started = time.monotonic()
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-staleness=4s", build="release", ready=False)
    # At two a second, as they once did, they would need 50.
    await_live(gate, names, 15)
    record_property("seconds_to_sync", time.monotonic() - started)
    delays = []
    for name in names:
        delays.append(revocation_seconds(api, gate, name))
        time.sleep(0.03)
    record_property("slowest_revocation", max(delays))
    assert never_left_live(gate, names)


def test_a_flooder_is_not_called_live_while_its_events_wait_and_its_status_says_why(api, serve):
    cluster = api.cluster("flooder")
    cluster.inject(requests=greedy.flood_events)
    gate = serve("--kubeconfig", api.kubeconfig("flooder"), build="release")
    assert "its share" in gate.await_event("cluster-state", state="interrupted")["message"]
    assert "its share" in gate.clusters()["default"]["cause"]
    cluster.heal()
    api.stop()
    api.start()
    gate.await_review(MISSING, None, "not-found")


def evicted(gate):
    return {line["cluster"] for line in gate.events("cluster-state") if "--max-memory" in line["message"]}


def test_tenants_that_stall_in_mid_page_cannot_pass_max_memory(api, serve, record_property):
    stallers = add_clusters(api, "stall", 36, greedy.stall_in_mid_page)
    names = add_clusters(api, "c", 20)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-memory=256Mi", build="release", ready=False)
    with Traffic(lambda: gate.review(TOKEN, "c0"), GRANT):
        gate.until(lambda: len(evicted(gate)) >= 28, 30, "most of them to be evicted", 0.2)
        await_live(gate, names, 15)
    record_property("peak_mib", memory(gate, "VmHWM") / MIB)
    assert memory(gate, "VmHWM") <= 256 * MIB
    assert evicted(gate) <= set(stallers) and never_left_live(gate, names)


def test_the_largest_tenant_fails_alone_when_relists_would_pass_max_memory(api, serve, record_property):
    add_clusters(api, "largest", 1, greedy.large_tokens(120))
    add_clusters(api, "large", 2, greedy.large_tokens(30))
    names = add_clusters(api, "c", 5)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-memory=320Mi", "--max-wait=0s", build="release")
    await_live(gate, [*names, "largest0", "large0", "large1"], 30)
    assert not evicted(gate)

    with Traffic(lambda: gate.review(MISSING, "c0"), NOT_FOUND):
        api.cluster("largest0").inject(greedy.large_tokens(120), watches=Exchange.reset)
        gate.until(lambda: evicted(gate), 30, "an eviction")
        reply = gate.review(LARGE, "largest0")
        assert reply.answer == "failure" and "held the most" in reply.json["status"]["error"]
        assert [gate.review(LARGE, name).verdict for name in ("large0", "large1")] == [GRANT, GRANT]
        # With its old copy gone, a new one fits.
        gate.await_review(LARGE, "largest0", "grant", timeout=30)
    record_property("peak_mib", memory(gate, "VmHWM") / MIB)
    assert memory(gate, "VmHWM") <= 320 * MIB
    assert evicted(gate) == {"largest0"}


def test_room_is_not_made_for_the_page_of_a_tenant_that_has_been_evicted(api, serve):
    names = add_clusters(api, "modest", 2, greedy.large_tokens(2))
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-memory=128Mi", build="release")
    await_live(gate, names, 15)
    # Decoding one of its pages would take more than the whole budget.
    add_clusters(api, "greedy", 1, greedy.endless_pages)
    gate.until(lambda: evicted(gate), 15, "an eviction")
    assert [gate.review(LARGE, name).verdict for name in names] == [GRANT, GRANT]
    assert evicted(gate) == {"greedy0"}
