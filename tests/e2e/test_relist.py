"""A relist leaves the store equal to the list, whatever came before it."""
import json

from harness.metrics import samples
from harness.objects import numbered_token, secret_name, token_secret

FIRST, SECOND = numbered_token(1), numbered_token(2)


def relist(server, cluster):
    """Breaks the watch, and waits until the cluster has listed and is live again."""
    lives = len(server.events("cluster-state", state="live"))
    cluster.inject(watches=lambda exchange: exchange.reset())
    server.await_event("cluster-state", lives + 1, state="live")


def test_a_list_that_repeats_the_last_undoes_the_events_since(serve, api):
    cluster = api.cluster("east", FIRST)
    server = serve("--kubeconfig", api.kubeconfig("east"))
    before = cluster.snapshot()
    cluster.put(token_secret(SECOND)).delete(secret_name(FIRST))
    server.await_review(FIRST, None, "not-found")
    cluster.restore(before)
    relist(server, cluster)
    assert (server.review(FIRST).reason, server.review(SECOND).reason) == ("ok", "not-found")


def test_an_unchanged_list_counts_and_gives_its_own_version(serve, api):
    cluster = api.cluster("east", FIRST)
    server = serve("--kubeconfig", api.kubeconfig("east"))
    cluster.put(token_secret(SECOND, type="Opaque"))
    relist(server, cluster)
    assert server.review(FIRST).reason == "ok"
    assert [each.query["resourceVersion"] for each in cluster.requests if each.is_watch] == ["2", "3"]
    assert samples(server, "bootgate_relists_total") == [1]


def test_a_repeated_first_page_does_not_hide_a_change_on_the_second(serve, api):
    cluster = api.cluster("east", FIRST)
    server = serve("--kubeconfig", api.kubeconfig("east"))
    cluster.page_size = 1
    secrets, version = cluster.snapshot()
    cluster.restore(({**secrets, ("kube-system", secret_name(SECOND)): token_secret(SECOND)}, version))
    relist(server, cluster)
    assert server.review(SECOND).reason == "ok"


def test_a_list_that_ends_by_closing_its_connection_is_no_break(serve, api):
    cluster = api.cluster("east", FIRST)

    def close_to_end(exchange):
        if exchange.is_watch:
            return NotImplemented
        exchange.send(b"HTTP/1.1 200 OK\r\n\r\n" + json.dumps(cluster.page(exchange)).encode())
        exchange.connection.unwrap()

    cluster.inject(requests=close_to_end)
    server = serve("--kubeconfig", api.kubeconfig("east"))
    assert [event["state"] for event in server.events("cluster-state")] == ["live"]
