"""A tenant chooses how large its tokens are, and how slowly it reads, so replies have limits too."""
import socket

from harness.objects import numbered_token, token_secret, write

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


def test_unread_replies_are_bounded_and_never_stop_a_small_review(serve, tmp_path, stack):
    server = serve_huge_tokens(serve, tmp_path)
    host, port = server.address.split(":")

    def leave_unread():
        caller = stack.enter_context(socket.socket())
        # With small segments the kernel takes little of the reply off the server's hands.
        caller.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        caller.connect((host, int(port)))
        caller.sendall(b"GET /clusters/default/tokens HTTP/1.1\r\nHost: test\r\n\r\n")
        return caller, caller.recv(12).split()[1]

    held = [leave_unread() for _ in range(53)]
    # Each page is 1.28 MiB.
    assert [status for _, status in held] == [b"200"] * 49 + [b"503"] * 4
    assert server.review(numbered_token(0)).answer == "grant"
    for caller, _ in held:
        caller.close()
    server.await_review(numbered_token(1), None, "grant")
