"""A tenant chooses how large its tokens are, and how slowly it reads, so replies have limits too."""
import re
import socket

import pytest

from harness.client import tls_context
from harness.objects import numbered_token, token_secret, write
from strain.line import TOKEN, head, post

HUGE = {"auth-extra-groups": ",".join(f"system:bootstrappers:{number:0200d}" for number in range(3000))}


def serve_huge_tokens(serve, tmp_path):
    secrets = [token_secret(numbered_token(number), HUGE if number else {}) for number in range(6)]
    return serve("--tokens", write(tmp_path / "tokens.json", {"apiVersion": "v1", "kind": "List", "items": secrets}))


def test_a_page_of_large_tokens_is_shorter_and_loses_none(serve, tmp_path):
    server, pages = serve_huge_tokens(serve, tmp_path), [{"continue": ""}]
    while "continue" in pages[-1]:
        pages.append(server.get(f"/clusters/default/tokens?continue={pages[-1]['continue']}").json)
    assert [[item["id"] for item in page["items"]] for page in pages[1:]] == [
        ["000000", "000001", "000002"], ["000003", "000004"], ["000005"]]


def leave_unread(stack, server, name, request):
    """Returns the connection, and the status of a reply that is read no further."""
    host, port = server.address.split(":")
    line = socket.socket()
    # With small segments the kernel takes little of the reply off the server's hands.
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
    line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    line.connect((host, int(port)))
    context = tls_context(server.ca.cert, server.ca.caller(name))
    line = stack.enter_context(context.wrap_socket(line, server_hostname=host))
    line.sendall(request)
    return line, int(line.recv(12).split()[1])


def dropped(server):
    return int(re.search(r'dropped_total{cause="limit"} (\d+)', server.get("/metrics").body.decode())[1])


@pytest.mark.parametrize("tokens, callers, fit", [(2, 6, 49), (1, 8, 64)], ids=["memory", "slots"])
def test_unread_listings_give_way_to_another_callers(serve, tmp_path, stack, ca, tokens, callers, fit):
    """A page of two tokens is 1.28 MiB, so 49 fit in 64 MiB. Pages of one token run out of slots first."""
    secrets = [token_secret(numbered_token(number), HUGE) for number in range(tokens)]
    path = write(tmp_path / "tokens.json", {"apiVersion": "v1", "kind": "List", "items": secrets})
    server = serve(*(f"--tokens=c{number}={path}" for number in range(callers + 1)), "--max-memory=2Gi", ca=ca)

    def listing(number):
        return leave_unread(stack, server, f"c{number}", head(start=f"GET /clusters/c{number}/tokens"))[1]

    assert [listing(0) for _ in range(9)] == [200] * 8 + [503]
    assert [listing(number // 8) for number in range(8, fit)] == [200] * (fit - 8)
    assert listing(callers) == 200
    assert dropped(server) >= 1
    assert server.get("/clusters/c0/tokens").status == 200
    assert server.review(numbered_token(0), "c0").answer == "grant"


def test_a_large_grant_is_never_refused_and_unread_ones_are_bounded(serve, tmp_path, stack, ca):
    server = serve("--tokens", write(tmp_path / "tokens.json", token_secret(TOKEN, HUGE)), ca=ca)
    assert [leave_unread(stack, server, "default", post())[1] for _ in range(30)] == [200] * 30
    # Each grant is 0.64 MiB, so 24 fit in 16 MiB.
    assert dropped(server) == 6
    assert server.review(TOKEN).answer == "grant"
