"""A real API server and etcd that are killed, restored and frozen."""
import signal
import time

import pytest

from harness.client import GRANT, NOT_FOUND, STALE
from harness.kubernetes import Cluster, Etcd
from harness.objects import MISSING, numbered_token, secret_name, token_secret
from harness.process import run
from harness.programs import program

pytestmark = pytest.mark.xdist_group("outages")


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with Etcd(tmp_path_factory.mktemp("etcd")) as started:
        yield started


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, etcd):
    with Cluster(tmp_path_factory.mktemp("cluster"), etcd) as started:
        yield started.wait()


def seconds_until_right(cluster, gate, present, absent):
    cluster.start()
    cluster.wait()
    ready = time.monotonic()
    gate.until(lambda: (gate.review(present).verdict, gate.review(absent).verdict) == (GRANT, NOT_FOUND), 30,
               "the right answers")
    return time.monotonic() - ready


def test_the_cache_is_right_within_15_s_of_a_killed_api_server_returning(etcd, cluster, serve, record_property):
    kept, doomed, later = map(numbered_token, range(3))
    cluster.create(token_secret(kept))
    cluster.create(token_secret(doomed))
    gate = serve("--kubeconfig", cluster.kubeconfig)
    assert gate.review(doomed).verdict == GRANT

    cluster.process.kill()
    gate.await_review(MISSING, None, "cache-interrupted", timeout=5)
    assert gate.review(kept).verdict == GRANT
    run(program("etcdctl"), f"--endpoints={etcd.url}", "del", f"/test/secrets/kube-system/{secret_name(doomed)}")

    seconds = seconds_until_right(cluster, gate, kept, doomed)
    record_property("seconds", seconds)
    assert seconds < 15
    cluster.create(token_secret(later))
    gate.await_review(later, None, "grant", timeout=5)


def test_the_cache_follows_etcd_back_to_an_older_snapshot_within_15_s(etcd, cluster, serve, record_property):
    old, new, later = map(numbered_token, range(10, 13))
    cluster.create(token_secret(old))
    snapshot = etcd.snapshot()
    gate = serve("--kubeconfig", cluster.kubeconfig)
    # Far enough ahead that a watch from bootgate's version would be a watch from the future.
    for number in range(100, 300):
        cluster.create(token_secret(numbered_token(number)))
    cluster.delete_token(old)
    cluster.create(token_secret(new))
    gate.await_review(new, None, "grant")
    assert gate.review(old).verdict == NOT_FOUND

    cluster.process.kill()
    etcd.restore(snapshot)
    seconds = seconds_until_right(cluster, gate, old, new)
    record_property("seconds", seconds)
    assert seconds < 15
    cluster.create(token_secret(later))
    gate.await_review(later, None, "grant", timeout=5)


def test_a_cluster_with_frozen_etcd_is_stale_after_max_staleness(etcd, cluster, serve):
    token = numbered_token(20)
    cluster.create(token_secret(token))
    gate = serve("--kubeconfig", cluster.kubeconfig, "--max-staleness", "2s", "--max-wait", "0s")
    gate.await_review(token, None, "grant")
    etcd.process.send(signal.SIGSTOP)
    try:
        # Watches still end cleanly, so it is the probe that finds out.
        time.sleep(2.2)
        assert (gate.review(token).verdict, gate.review(MISSING).verdict) == (STALE, STALE)
    finally:
        etcd.process.send(signal.SIGCONT)
    gate.await_review(token, None, "grant", timeout=60)
