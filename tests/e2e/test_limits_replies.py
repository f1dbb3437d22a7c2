"""A tenant chooses how large its tokens are, and how slowly it reads, so replies have limits too."""
import socket

from harness.client import tls_context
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


def test_unread_listings_are_bounded_for_each_caller_and_in_all(serve, tmp_path, stack, ca):
    secrets = {"apiVersion": "v1", "kind": "List", "items": [token_secret(numbered_token(n), HUGE) for n in range(2)]}
    path, names = write(tmp_path / "tokens.json", secrets), [f"c{number}" for number in range(7)]
    server = serve(*(f"--tokens={name}={path}" for name in names), ca=ca)
    host, port = server.address.split(":")

    def leave_unread(name):
        line = socket.socket()
        # With small segments the kernel takes little of the reply off the server's hands.
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        line.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        line.connect((host, int(port)))
        line = stack.enter_context(tls_context(ca.cert, ca.caller(name)).wrap_socket(line, server_hostname=host))
        line.sendall(f"GET /clusters/{name}/tokens HTTP/1.1\r\nHost: test\r\n\r\n".encode())
        return line, int(line.recv(12).split()[1])

    first = [leave_unread("c0") for _ in range(9)]
    assert [status for _, status in first] == [200] * 8 + [503]
    assert server.get("/clusters/c0/tokens").status == 200
    # Each page is 1.28 MiB, so 49 fit.
    rest = [leave_unread(name) for name in names[1:] for _ in range(7)]
    assert [status for _, status in rest] == [200] * 41 + [503]
    assert server.review(numbered_token(0), "c0").answer == "grant"
    for line, _ in first + rest:
        line.close()
    server.until(lambda: server.get("/clusters/c0/tokens").status == 200, 10, "room for a listing")
