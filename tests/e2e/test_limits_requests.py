"""The limits on one request: its body, head and framing, and the memory that it may take."""
import json

import pytest

from harness.objects import token_review
from harness.pki import Authority
from strain.line import CHUNKED, LAST_CHUNK, REVIEW, Dialer, chunks, head, post, tokens_flag
from strain.usage import KIB, MIB, capped_server, cpu_share, memory

BODY_LIMIT = 2 * MIB
over_both = pytest.mark.parametrize("scheme", ["http", "https"])


@pytest.fixture
def scheme():
    return "https"


@pytest.fixture
def dial(stack, tmp_path, ca, scheme):
    server = stack.enter_context(capped_server(tmp_path, tokens_flag(tmp_path), ca=ca if scheme == "https" else None))
    dialer = stack.enter_context(Dialer(server))
    yield dialer
    assert dialer.operator().ask().answer == "grant"


def announced(body):
    return post(body)


def chunked(body):
    return head(CHUNKED) + chunks(body) + LAST_CHUNK


def review_with(extra):
    return REVIEW[:-1] + b',"extra":' + extra + b"}"


def assert_refused(reply, status, words):
    assert (reply.status, reply.json["kind"]) == (status, "Status")
    assert words in reply.json["message"]


@over_both
@pytest.mark.parametrize("frame", [announced, chunked])
def test_a_body_may_be_2_mib_and_no_more(dial, frame):
    assert dial.operator().ask(frame(REVIEW.ljust(BODY_LIMIT))).answer == "grant"
    assert_refused(dial.operator().ask(frame(REVIEW.ljust(BODY_LIMIT + 1))), 413, "2 MiB")


def test_a_foreign_token_that_fills_the_body_is_a_skip(dial):
    body = json.dumps(token_review("x" * (BODY_LIMIT - len(json.dumps(token_review("")))))).encode()
    assert dial.operator().ask(post(body)).verdict == ("skip", "not-bootstrap-token")


@pytest.mark.parametrize("length", [BODY_LIMIT + 1, 2**32, 2**63])
def test_an_announced_excess_is_refused_before_it_is_sent(dial, length):
    assert_refused(dial.operator().ask(head(f"Content-Length: {length}")), 413, "2 MiB")


def test_chunks_past_the_limit_are_thrown_away(dial):
    before = memory(dial.server)
    assert_refused(dial.operator().ask(chunked(bytes(32 * MIB))), 413, "2 MiB")
    assert memory(dial.server, "VmHWM") - before < 8 * MIB


def test_parsing_a_body_may_take_16_mib_and_no_more(dial):
    def objects(count):
        return post(review_with(b"[" + b"{}," * count + b"{}]"))

    before = memory(dial.server)
    line = dial.operator()
    # jansson takes about 230 bytes for each.
    assert line.ask(objects(66_000)).answer == "grant"
    assert_refused(line.ask(objects(80_000)), 413, "16 MiB")
    assert_refused(line.ask(objects(690_000)), 413, "16 MiB")
    assert memory(dial.server, "VmHWM") - before < 28 * MIB


def test_a_body_may_nest_2048_deep_and_no_more(dial):
    def nested(depth):
        return post(review_with(b"[" * (depth - 1) + b"]" * (depth - 1)))

    line = dial.operator()
    assert line.ask(nested(2048)).answer == "grant"
    assert_refused(line.ask(nested(2049)), 400, "2048 deep")
    assert_refused(line.ask(nested(1_000_000)), 400, "2048 deep")


def long_header(size, body=REVIEW):
    return post(body, "X-Pad: " + "x" * (size - len(post(body, "X-Pad: ")) + len(body)))


def long_query(size, body=REVIEW):
    return post(body).replace(b" HTTP", b"?" + b"x" * (size - len(post(body)) + len(body) - 1) + b" HTTP", 1)


@over_both
@pytest.mark.parametrize("request_of", [long_header, long_query])
def test_a_head_may_be_8_kib_and_no_more(dial, request_of):
    assert dial.operator().ask(request_of(8 * KIB)).answer == "grant"
    assert dial.operator().ask(request_of(8 * KIB, REVIEW.ljust(BODY_LIMIT))).answer == "grant"
    assert_refused(dial.operator().ask(request_of(8 * KIB + 1)), 431, "8 KiB")


@over_both
@pytest.mark.parametrize("size", [12 * KIB, 17 * KIB, 18 * KIB - 200, 18 * KIB, 64 * KIB])
def test_a_head_far_over_the_limit_still_gets_its_refusal(dial, size):
    assert dial.operator().ask(long_header(size)).status == 431


@over_both
def test_a_head_may_hold_100_fields(dial):
    assert dial.operator().ask(post(REVIEW, *(f"X-{n}: {'x' * 70}" for n in range(98)))).answer == "grant"
    assert dial.operator().ask(post(REVIEW, *(f"X-{n}: x" for n in range(700)))).status == 431


LENGTH = f"Content-Length: {len(REVIEW)}"


@pytest.mark.parametrize("headers", [
    [LENGTH, "Content-Length: 0"], ["content-length: 0", LENGTH], [LENGTH, CHUNKED], [CHUNKED, LENGTH],
    [CHUNKED, CHUNKED], ["Transfer-Encoding: gzip, chunked"], ["Transfer-Encoding: identity", LENGTH],
    [f"{LENGTH}, 0"], ["Content-Length: -1"], [f"Content-Length: +{len(REVIEW)}"], ["Content-Length: 0x10"],
    ["Content-Length:"], [f"Content-Length : {len(REVIEW)}"], ["Transfer-Encoding : chunked", LENGTH],
], ids=" & ".join)
def test_doubtful_framing_is_refused_and_ends_the_connection(dial, headers):
    line = dial.operator()
    assert line.ask(head(*headers) + REVIEW + post()).status == 400
    assert line.closed(wait=10)
    assert 'reason="ok"} 0\n' in dial.server.get("/metrics").body.decode()


def test_an_endless_chunk_size_from_a_stranger_does_not_make_the_server_spin(dial):
    line = dial.stranger().send(head(CHUNKED, start="GET /livez") + b"1;" + b"x" * 20_000)
    assert cpu_share(dial.server) < 0.1
    assert_refused(line.reply(), 400, "takes no body")


@over_both
def test_an_endless_chunk_size_from_a_known_caller_does_not_make_the_server_spin(dial):
    paused = dial.operator().send(head(CHUNKED) + chunks(REVIEW))
    for _ in range(63):
        dial.operator().send(head(CHUNKED) + b"1;" + b"x" * 20_000)
    assert dial.operator().ask().answer == "grant"
    assert cpu_share(dial.server) < 0.1
    assert_refused(dial.operator().ask(chunked(REVIEW)), 503, "64 chunked uploads")
    assert paused.ask(LAST_CHUNK).answer == "grant"


def test_unfinished_uploads_give_way_to_another_callers_review(dial, ca):
    greedy = dial.context(ca.caller("default"))
    holders = []
    for _ in range(8):
        holders.append(dial.line(greedy).send(post(REVIEW.ljust(BODY_LIMIT))[:-1]))
        dial.settle()
    assert dial.operator().ask(post(REVIEW.ljust(MIB))).answer == "grant"
    assert [holder.closed() for holder in holders] == [True] + [False] * 7


def test_a_small_budget_lowers_the_memory_that_bodies_share(stack, tmp_path):
    dial = stack.enter_context(Dialer(stack.enter_context(
        capped_server(tmp_path, tokens_flag(tmp_path), "--max-memory=64Mi"))))
    holder = dial.operator().send(post(REVIEW.ljust(BODY_LIMIT))[:-1])
    dial.settle()
    assert_refused(dial.operator().ask(post(REVIEW.ljust(MIB))), 503, "limit of 2 MiB")
    assert holder.ask(b" ").answer == "grant"


def test_large_bodies_share_16_mib_and_small_ones_never_wait(dial):
    unfinished = head(CHUNKED) + chunks(REVIEW.ljust(BODY_LIMIT))
    holders = [dial.operator().send(unfinished) for _ in range(8)]
    dial.settle()
    line = dial.operator()
    # The last bytes have left the socket, but may not be counted yet.
    dial.server.until(lambda: line.ask(post(REVIEW.ljust(4 * KIB + 1))).status == 503, 10, "the room to be full")
    assert_refused(line.ask(post(REVIEW.ljust(4 * KIB + 1))), 503, "16 MiB")
    assert line.ask(post(REVIEW.ljust(4 * KIB))).answer == "grant"

    # Room comes back from a caller that hangs up, as from one that finishes.
    holders.pop().close()
    dial.server.until(lambda: line.ask(post(REVIEW.ljust(BODY_LIMIT))).status == 200, 10, "room for a body")
    assert [holder.ask(LAST_CHUNK).answer for holder in holders] == ["grant"] * 7
    assert memory(dial.server, "VmHWM") < 64 * MIB


@pytest.mark.parametrize("opening", [head(f"Content-Length: {BODY_LIMIT}"), head(CHUNKED) + b"%x\r\n" % BODY_LIMIT],
                         ids=["announced", "chunked"])
def test_memory_follows_the_bytes_received(dial, opening):
    before = memory(dial.server, "VmData")
    lines = [dial.operator().send(opening + b"{") for _ in range(64)]
    dial.settle()
    assert not any(line.closed() for line in lines)
    # 128 MiB were announced. The stacks of threads that start meanwhile count too: 32 MiB with libuv 1.45 on.
    assert memory(dial.server, "VmData") - before < 48 * MIB


@pytest.mark.parametrize("certificate", ["none", "foreign", "expired"])
def test_a_caller_with_no_valid_certificate_is_refused_before_its_body(dial, tmp_path, ca, certificate):
    pairs = {"none": None, "foreign": Authority(tmp_path / "other").operator(), "expired": ca.operator(lifetime=-60)}
    context = dial.context(pairs[certificate])
    assert dial.line(context).ask(head(f"Content-Length: {BODY_LIMIT}")).status == 401
    # One that sends it all before reading, as Go does, must get to read the refusal too.
    assert dial.line(context).ask(post(bytes(BODY_LIMIT))).status == 401


@pytest.mark.parametrize("start", ["POST /authenticate", "GET /livez"])
def test_no_body_is_kept_for_a_caller_with_no_certificate(dial, start):
    before = memory(dial.server)
    for _ in range(20):
        dial.stranger().send(head(f"Content-Length: {BODY_LIMIT}", start=start) + bytes(BODY_LIMIT - 1))
    dial.settle()
    assert memory(dial.server, "VmHWM") - before < 4 * MIB
