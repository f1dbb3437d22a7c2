"""The limits on what one cluster may send and hold. One that is over them fails, and no other does."""
import json

import pytest

from harness.exchange import Hangup
from harness.objects import numbered_token, secret_name, token_secret, write
from strain.line import TOKEN, tokens_flag
from strain.usage import MIB, capped_server, memory

NEWCOMER = "second.0123456789abcdef"
ABSENT = "absent.0123456789abcdef"
# jansson takes about 230 bytes for each empty object.
OBJECTS_UNDER_BUDGET, OBJECTS_OVER_BUDGET = 530_000, 630_000


@pytest.fixture
def start(stack, tmp_path, api):
    """Serves `big`, beside a cluster `small` that must follow changes to the end and never leave `live`."""
    def serve(memory=256 * MIB):
        api.cluster("small")
        server = stack.enter_context(capped_server(
            tmp_path, f"--kubeconfig=big={api.kubeconfig('big')}", f"--kubeconfig=small={api.kubeconfig('small')}",
            "--max-staleness=5m", "--max-wait=0s", memory=memory, ready=False))
        servers.append(server)
        return server

    servers = []
    yield serve
    for server in servers:
        api.cluster("small", NEWCOMER)
        server.await_review(NEWCOMER, "small", "grant")
        assert [line["state"] for line in server.events("cluster-state", cluster="small")] == ["live"]


def with_extra(value, count=0, size=0):
    """The JSON of an object, with `count` empty objects in a field of no meaning, padded inside to `size`."""
    return (json.dumps(value)[:-1] + ',"extra":[' + "{}," * count + "{}]").ljust(size - 1).encode() + b"}"


def event(token, **extra):
    return with_extra({"type": "ADDED", "object": token_secret(token, resourceVersion="2")}, **extra) + b"\n"


def page(items, **metadata):
    return {"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "1", **metadata}, "items": items}


def send_on_watch(server, cluster, data):
    """Sends it on the open watch, or the next, and then leaves that watch quiet."""
    def send(exchange):
        exchange.chunk(data)
        exchange.hang()

    server.until(cluster.watching, 60, "a watch")
    cluster.inject(watches=send)


def answer_lists(cluster, answer):
    cluster.inject(requests=lambda exchange: NotImplemented if exchange.is_watch else answer(exchange))


def await_cause(server, words):
    def probe():
        return [line for line in server.events("cluster-state", cluster="big") if words in line["message"]]

    return server.until(probe, 60, words)[0]


@pytest.mark.parametrize("extra", [{"size": 16 * MIB}, {"count": OBJECTS_UNDER_BUDGET}], ids=["bytes", "budget"])
def test_an_event_just_under_its_limits_is_applied(api, start, extra):
    big, server = api.cluster("big"), start()
    send_on_watch(server, big, event(NEWCOMER, **extra))
    server.await_review(NEWCOMER, "big", "grant")
    assert len(big.lists()) == 1


@pytest.mark.parametrize("extra, words", [({"size": 16 * MIB + 1}, "limit of 16 MiB"),
                                          ({"count": OBJECTS_OVER_BUDGET}, "more than 128 MiB")],
                         ids=["bytes", "budget"])
def test_an_event_just_over_its_limits_interrupts_the_cluster_until_it_has_listed(api, start, extra, words):
    big, server = api.cluster("big", TOKEN), start()
    send_on_watch(server, big, event(NEWCOMER, **extra))
    assert await_cause(server, words)["state"] == "interrupted"
    server.await_event("cluster-state", count=2, cluster="big", state="live")
    assert (len(big.lists()), server.review(TOKEN, "big").answer) == (2, "grant")


@pytest.mark.parametrize("extra", [{"size": 32 * MIB}, {"count": OBJECTS_UNDER_BUDGET}], ids=["bytes", "budget"])
def test_a_page_just_under_its_limits_is_read(api, start, extra):
    big, body = api.cluster("big"), with_extra(page([token_secret(TOKEN)]), **extra)
    answer_lists(big, lambda exchange: exchange.reply(200, body))
    start().await_review(TOKEN, "big", "grant")
    assert len(big.lists()) == 1


@pytest.mark.parametrize("extra", [{"size": 32 * MIB + 1}, {"count": OBJECTS_OVER_BUDGET}], ids=["bytes", "budget"])
def test_a_page_just_over_its_limits_is_asked_for_in_smaller_ones(api, start, extra):
    big, body = api.cluster("big", TOKEN), with_extra(page([]), **extra)
    answer_lists(big, lambda exchange: exchange.reply(200, body) if len(big.lists()) == 1 else NotImplemented)
    start().await_review(TOKEN, "big", "grant")
    first, second = (int(each.query["limit"]) for each in big.lists())
    assert second < first


def test_a_cluster_whose_smallest_page_is_too_large_fails(api, start):
    def flood(exchange):
        exchange.begin()
        for _ in range(256):
            exchange.chunk(b" " * MIB)
        raise Hangup

    big = api.cluster("big")
    answer_lists(big, flood)
    server = start(memory=160 * MIB)
    await_cause(server, "limit of 32 MiB")
    assert server.review(ABSENT, "big").verdict == ("failure", "cache-syncing")
    assert big.lists()[-1].query["limit"] == "1"
    assert memory(server, "VmHWM") < 112 * MIB


def test_a_cluster_may_hold_a_million_tokens_and_no_more(api, start):
    def list_page(exchange):
        # Secrets this bare are quick to make and to parse, and count all the same.
        first = int(exchange.query.get("continue", 0))
        last = first + 50_000
        items = ",".join(f'{{"kind":"","metadata":{{"name":"bootstrap-token-{n:06d}"}}}}' for n in range(first, last))
        body = json.dumps(page([], **({"continue": str(last)} if last < 1_000_000 else {})))
        exchange.reply(200, body.replace("[]", f"[{items}]").encode())

    big = api.cluster("big")
    answer_lists(big, list_page)
    server = start(memory=384 * MIB)
    server.await_event("cluster-state", timeout=60, cluster="big", state="live")
    assert server.clusters()["big"]["tokens"] == 1_000_000
    answer_lists(big, lambda exchange: exchange.fail(503))
    send_on_watch(server, big, event(NEWCOMER))
    await_cause(server, "1,000,000 tokens")
    assert server.review(NEWCOMER, "big").answer == "failure"


def test_a_cluster_may_store_256_mib_and_no_more(tmp_path):
    groups = ",".join(f"system:bootstrappers:{n:0234d}" for n in range(4090))
    assert MIB - 2048 < len(groups) < MIB - 1024

    def manifest(numbers):
        # Groups are stored whole, and an alias repeats them without the bytes to parse.
        items = [json.dumps(token_secret(numbered_token(n)))[:-1] + ', "stringData": *groups}' for n in numbers]
        return f"kind: List\napiVersion: v1\nx: &groups\n  auth-extra-groups: {groups}\nitems: [{', '.join(items)}]"

    for first in range(0, 256, 16):
        write(tmp_path / f"big/{first}.yaml", manifest(range(first, first + 16)))
    # The old store serves while the new one is built.
    with capped_server(tmp_path, tokens_flag(tmp_path), f"--tokens=big={tmp_path}/big", memory=640 * MIB) as server:
        assert len(server.review(numbered_token(255), "big").json["status"]["user"]["groups"]) == 4091
        write(tmp_path / "big/more.yaml", manifest([256]))
        reply = server.await_review(numbered_token(256), "big", "failure", timeout=60)
        assert "256 MiB" in reply.json["status"]["error"]
        assert server.review(ABSENT).verdict == ("skip", "not-found")


def explain(server, number):
    return server.get(f"/clusters/big/tokens/{numbered_token(number)[:6]}").json


def test_history_holds_the_last_1024_reviewed_ids(api, start):
    api.cluster("big")
    server = start()
    server.await_event("cluster-state", cluster="big", state="live")
    for number in range(1024):
        server.review(numbered_token(number), "big")
    assert explain(server, 0)["lastRefused"]["reason"] == "not-found"
    server.review(numbered_token(1024), "big")
    assert ["lastRefused" in explain(server, number) for number in (0, 1, 1024)] == [False, True, True]


def test_history_holds_the_last_1024_deleted_tokens(api, start):
    tokens = [numbered_token(number) for number in range(1025)]
    big, server = api.cluster("big", *tokens), start()
    server.await_review(tokens[-1], "big", "grant")
    for token in tokens[:-1]:
        big.delete(secret_name(token))
    server.await_review(tokens[-2], "big", "not-found")
    assert "deleted" in explain(server, 0)
    big.delete(secret_name(tokens[-1]))
    server.await_review(tokens[-1], "big", "not-found")
    assert ["deleted" in explain(server, number) for number in (0, 1, 1024)] == [False, True, True]
