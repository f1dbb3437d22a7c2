"""Folders of kubeconfigs, readiness, and a thousand clusters."""
import json
import random
import socket
import sys
import threading
import time

import pytest

from harness.client import GRANT, NOT_FOUND, SYNCING
from harness.exchange import Exchange
from harness.metrics import samples
from harness.objects import MISSING, OTHER, TOKEN, inline, kubeconfig, numbered_token, write
from harness.process import Process, free_port
from harness.programs import REPO
from harness.traffic import Traffic
from harness.wait import together, until


def test_a_folder_names_clusters_by_file_less_its_suffix(api, serve, tmp_path):
    api.cluster("c", TOKEN)
    for name in ["a.yaml", "b.yml", "c.json", "d.conf", "e.kubeconfig", "f", "g.example.com.yaml", "ns:h@x.yaml",
                 ".hidden.yaml", "bad name.yaml"]:
        write(tmp_path / "fleet" / name, api.config("c"))
    gate = serve("--kubeconfig-dir", tmp_path / "fleet")
    names = ["a", "b", "c", "d", "e", "f", "g.example.com", "ns:h@x"]
    assert sorted(gate.clusters()) == names
    assert {gate.review(TOKEN, name).verdict for name in names} == {GRANT}


def test_clusters_are_added_changed_and_removed_while_serving(api, serve):
    api.cluster("steady", TOKEN)
    api.kubeconfig("steady")
    first, second = api.cluster("first", TOKEN), api.cluster("second", OTHER)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-wait=1s")
    with Traffic(lambda: gate.review(MISSING, "steady"), NOT_FOUND):
        assert gate.review(TOKEN, "new").status == 404
        path = write(api.kubeconfigs / "new.yaml", api.config("first"))
        write(api.kubeconfigs / "broken.yaml", "clusters: [")
        gate.await_review(TOKEN, "new", "grant")
        gate.await_event("cluster-added", cluster="new")
        gate.await_event("reload-failed", kind="kubeconfig")

        second.inject(requests=lambda exchange: exchange.fail(503))
        write(path, api.config("second"))
        assert gate.await_review(TOKEN, "new", "failure").verdict == SYNCING
        assert samples(gate, "bootgate_reviews_total", cluster="new", reason="ok") == [0]
        second.heal()
        gate.await_review(TOKEN, "new", "not-found")
        assert gate.review(OTHER, "new").verdict == GRANT
        assert "lastGranted" not in gate.get(f"/clusters/new/tokens/{TOKEN[:6]}").json

        path.unlink()
        gate.await_review(OTHER, "new", 404)
        gate.await_event("cluster-removed", cluster="new")
        until(lambda: not first.watching() and not second.watching(), what="both watches to close")
    assert len(api.cluster("steady").lists()) == 1


def test_a_new_cluster_resumes_no_other_clusters_tls_session(api, serve):
    first, second = api.cluster("first", TOKEN), api.cluster("second", TOKEN)
    pair = inline(api.ca.client())
    api.kubeconfig("first", user=pair)
    gate = serve("--kubeconfig-dir", api.kubeconfigs)
    api.kubeconfig("second", user=pair)
    gate.await_review(TOKEN, "second", "grant")
    assert second.requests[0].connection is not first.requests[0].connection
    assert second.requests[0].connection.session_reused is False


def test_a_cluster_that_is_down_at_start_holds_up_neither_the_others_nor_readiness(api, serve):
    api.cluster("up", TOKEN)
    api.kubeconfig("up")
    write(api.kubeconfigs / "down.yaml", kubeconfig(f"https://127.0.0.1:{free_port()}", api.ca.cert, {"token": "t"}))
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-wait=0s", ready=False)
    gate.until(lambda: gate.get("/readyz").status == 200, 8, "readiness")
    assert (gate.review(TOKEN, "up").verdict, gate.review(TOKEN, "down").verdict) == (GRANT, SYNCING)


def test_readiness_waits_for_a_first_attempt_but_for_10_s_at_most(api, serve):
    api.cluster("mute").inject(requests=Exchange.hang)
    gate = serve("--kubeconfig", f"mute={api.kubeconfig('mute')}", "--max-staleness", "2m", ready=False)
    started = time.monotonic()
    waiting = gate.get("/readyz")
    assert (waiting.status, gate.get("/livez").status) == (503, 200)
    assert b"mute" not in waiting.body
    gate.until(lambda: gate.get("/readyz").status == 200, 15, "readiness")
    assert 5 < time.monotonic() - started < 11


def test_the_first_32_clusters_start_at_once(api, serve):
    # No list is answered until all 32 have been asked for.
    everyone = threading.Barrier(32, timeout=20)

    def meet(exchange):
        if not exchange.is_watch:
            everyone.wait()
        return NotImplemented

    for number in range(32):
        api.cluster(f"c{number}", TOKEN).inject(requests=meet)
        api.kubeconfig(f"c{number}")
    gate = serve("--kubeconfig-dir", api.kubeconfigs)
    assert [entry["state"] for entry in gate.clusters().values()] == ["live"] * 32
    assert all(len(cluster.lists()) == 1 for cluster in api.clusters.values())


def test_a_server_that_is_slow_to_shake_hands_is_not_given_more_and_holds_up_no_other(api, serve, stack):
    slow = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=200))
    for number in range(100):
        write(api.kubeconfigs / f"slow{number}.yaml",
              kubeconfig(f"https://127.0.0.1:{slow.getsockname()[1]}/clusters/{number}"))
    api.cluster("z", TOKEN)
    api.kubeconfig("z")
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-wait=0s", ready=False)
    gate.await_review(TOKEN, "z", "grant")
    slow.settimeout(2)
    handshakes = [stack.enter_context(slow.accept()[0]) for _ in range(16)]
    with pytest.raises(TimeoutError):
        slow.accept()
    handshakes[0].close()
    stack.enter_context(slow.accept()[0])
    gate.until(lambda: not any("not complete yet" in each.get("cause", "") for each in gate.clusters().values()), 30)
    assert sum("waiting for its turn" in each.get("cause", "") for each in gate.clusters().values()) > 50


def test_silent_clusters_do_not_keep_a_new_one_from_syncing(api, serve):
    for number in range(100):
        api.cluster(f"mute{number}").inject(requests=Exchange.hang)
        api.kubeconfig(f"mute{number}")
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-wait=0s", ready=False)
    api.cluster("new", TOKEN)
    api.kubeconfig("new")
    assert gate.await_review(TOKEN, "new", "grant", timeout=10).verdict == GRANT


@pytest.mark.alone
def test_1000_clusters_sync_within_30_s_and_starve_no_healthy_watch(api, serve, stack, tmp_path, record_property):
    def start_fleet():
        process = stack.enter_context(Process(tmp_path, "fleet", [
            sys.executable, "-m", "harness.scripted", tmp_path / "fleet", "--clusters=1000", "--tokens=3",
            "--seconds=180"], cwd=REPO / "tests/e2e"))
        return json.loads(process.until(process.stdout))["kubeconfigs"]

    def all_live():
        return [entry["state"] for entry in gate.clusters().values()] == ["live"] * 1001

    healthy = api.cluster("healthy")
    folder = start_fleet()
    started = time.monotonic()
    gate = serve("--kubeconfig", f"healthy={api.kubeconfig('healthy')}", "--kubeconfig-dir", folder, "--max-wait=0s",
                 build="release", ready=False)
    gate.await_review(MISSING, "healthy", "not-found")
    delays = []
    with Traffic(lambda: gate.review(MISSING, "healthy"), NOT_FOUND):
        while not delays or not all_live():
            assert time.monotonic() - started < 30
            token, created = numbered_token(len(delays)), time.monotonic()
            api.cluster("healthy", token)
            gate.await_review(token, "healthy", "grant")
            delays.append(time.monotonic() - created)
            time.sleep(0.2)
    record_property("seconds", time.monotonic() - started)
    record_property("slowest_event_seconds", max(delays))
    assert max(delays) < 1
    assert len(healthy.lists()) == 1
    assert {gate.review(numbered_token(2), f"c{number}").verdict for number in range(1000)} == {GRANT}


@pytest.mark.alone
def test_a_storm_of_relists_starves_no_healthy_watch(api, serve):
    stormy = [api.cluster(f"c{number}", *map(numbered_token, range(50))) for number in range(200)]
    api.cluster("healthy")
    for name in api.clusters:
        api.kubeconfig(name)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, "--max-wait=0s", build="release")
    until(lambda: all(cluster.watching() for cluster in stormy), 30, "every watch", 0.2)
    with Traffic(lambda: gate.review(MISSING, "healthy"), NOT_FOUND):
        for cluster in stormy:
            cluster.inject(watches=Exchange.reset)
        for token in map(numbered_token, range(300)):
            api.cluster("healthy", token)
            gate.await_review(token, "healthy", "grant", timeout=1)
            if all(len(cluster.lists()) > 1 for cluster in stormy):
                break
            time.sleep(0.1)
    assert all(len(cluster.lists()) > 1 for cluster in stormy)
    assert len(api.cluster("healthy").lists()) == 1


def list_in_a_second(exchange):
    """Only 64 such lists run at once, so a few hundred clusters queue for as long as thousands of quick ones."""
    time.sleep(0 if exchange.is_watch else 1)
    return NotImplemented


def fleet_of(api, size):
    for number in range(size):
        api.cluster(f"c{number}", TOKEN)
        api.kubeconfig(f"c{number}")
    return api.clusters


def assert_joins_are_granted(gate, token, queued):
    """Each node tries once, as kubeadm does."""
    assert len(queued) > 350, "the queue would empty within --max-wait even if no cluster jumped it"
    names = random.Random(0).sample(queued, 30)
    joins = together({name: lambda name=name: gate.review(token, name).verdict for name in names})
    assert {name: join.result() for name, join in joins.items()} == dict.fromkeys(names, GRANT)


@pytest.mark.alone
def test_from_the_moment_of_readiness_no_cluster_is_refused_for_not_having_had_its_turn(api, serve):
    clusters = fleet_of(api, 1400)
    for cluster in clusters.values():
        cluster.inject(requests=list_in_a_second)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, build="release")
    assert_joins_are_granted(gate, TOKEN, [name for name, cluster in clusters.items() if not cluster.requests])


@pytest.mark.alone
def test_no_join_is_refused_when_every_connection_breaks_at_once(api, serve):
    clusters = fleet_of(api, 700)
    gate = serve("--kubeconfig-dir", api.kubeconfigs, build="release")
    until(lambda: all(cluster.watching() for cluster in clusters.values()), 30, "every watch", 0.2)
    for name, cluster in clusters.items():
        cluster.inject(list_in_a_second, Exchange.reset)
        api.cluster(name, OTHER)
    # A token under a second old may be skipped.
    time.sleep(1)
    assert_joins_are_granted(gate, OTHER, [name for name, cluster in clusters.items() if len(cluster.lists()) == 1])
