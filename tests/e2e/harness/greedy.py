"""Ways for a scripted cluster to take more than its share. Give each to ScriptedCluster.inject as `requests`."""
import contextlib
import functools
import json

from .objects import numbered_token, token_secret

MIB = 1 << 20
# Each way ends by itself after this many bytes on one request, if its client has not hung up.
MOST_BYTES = 1 << 36


def _repeat(send, block):
    for _ in range(MOST_BYTES // len(block)):
        send(block)


@functools.cache
def _events():
    return b"".join(json.dumps({"type": "MODIFIED", "object": token_secret(numbered_token(n), resourceVersion="1")})
                    .encode() + b"\n" for n in range(2000))


def flood_events(exchange):
    if not exchange.is_watch:
        return NotImplemented
    exchange.begin()
    _repeat(exchange.chunk, _events())


def flood_chunk_extension(exchange):
    """These bytes are HTTP framing, so libcurl hands none of them over."""
    if not exchange.is_watch:
        return NotImplemented
    exchange.begin()
    exchange.send(b"1;")
    _repeat(exchange.send, b"x" * MIB)


def _page(items, next_page):
    metadata = json.dumps({"resourceVersion": "1", "continue": next_page}).encode()
    return b'{"kind":"SecretList","apiVersion":"v1","metadata":%s,"items":[%s]}' % (metadata, items)


def _page_number(exchange):
    return int(exchange.query.get("continue", 0))


@functools.cache
def _padded_items():
    item = json.dumps(token_secret(numbered_token(0), {"padding": "x" * 1000}, namespace="elsewhere")).encode()
    return b",".join([item] * (30 * MIB // (len(item) + 1)))


def endless_pages(exchange):
    """Pages of 30 MiB, of Secrets that are not kept."""
    exchange.reply(200, _page(_padded_items(), str(_page_number(exchange) + 1)))


def stall_in_mid_page(exchange):
    exchange.send(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (31 * MIB))
    with contextlib.suppress(OSError):
        exchange.send(_padded_items())
    exchange.hang()


@functools.cache
def _large_token():
    groups = ",".join(f"system:bootstrappers:{n:0234d}" for n in range(4090))
    secret = token_secret("XXXXXX.0123456789abcdef")
    del secret["data"]["token-id"]
    return json.dumps({**secret, "stringData": {"token-id": "XXXXXX", "auth-extra-groups": groups}}).encode()


def large_tokens(count):
    """Lists this many tokens, each with a MiB of groups of its own. The first is 000000.0123456789abcdef."""
    def answer(exchange):
        if exchange.is_watch:
            return NotImplemented
        first = _page_number(exchange)
        last = min(first + 10, count)
        items = [_large_token().replace(b"XXXXXX", b"%06d" % n).replace(b":000000", b":%06d" % n, 1)
                 for n in range(first, last)]
        exchange.reply(200, _page(b",".join(items), str(last) if last < count else ""))
    return answer
