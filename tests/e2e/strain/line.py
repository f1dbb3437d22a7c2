"""Connections to a bootgate under test, driven byte by byte."""
import contextlib
import http.client
import json
import select
import socket
import ssl
from pathlib import Path

from harness.client import Reply, tls_context
from harness.objects import token_review, token_secret, write

TOKEN = "abcdef.0123456789abcdef"
REVIEW = json.dumps(token_review(TOKEN)).encode()
CHUNKED = "Transfer-Encoding: chunked"
LAST_CHUNK = b"0\r\n\r\n"


def tokens_flag(folder):
    """A default cluster that grants TOKEN."""
    return f"--tokens={write(folder / 'tokens.yaml', token_secret(TOKEN))}"


def head(*headers, start="POST /authenticate"):
    return "\r\n".join([f"{start} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def post(body=REVIEW, *headers):
    return head(f"Content-Length: {len(body)}", *headers) + body


def chunks(body, size=50_000):
    pieces = (body[at:at + size] for at in range(0, len(body), size))
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)


def client_hello():
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, False, "localhost").do_handshake()
    return sent.read()


class Line:
    """One connection: TLS if given a context, else bare TCP."""

    def __init__(self, address, context=None):
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context:
            self.socket = context.wrap_socket(self.socket, server_hostname=host)

    def send(self, data):
        self.socket.sendall(data)
        return self

    def reply(self):
        with contextlib.closing(http.client.HTTPResponse(self.socket)) as response:
            response.begin()
            return Reply(response.status, response.headers, response.read())

    def ask(self, request=post()):
        return self.send(request).reply()

    def closed(self, wait=0):
        """Whether the server has closed its end."""
        poller = select.poll()
        poller.register(self.socket, select.POLLRDHUP)
        return bool(poller.poll(wait * 1000))

    def close(self):
        self.socket.close()


class Dialer(contextlib.ExitStack):
    """Opens lines to one server, and closes them all at its exit."""

    def __init__(self, server):
        super().__init__()
        self.server = server
        self._operator = server.ca and self.context(server.ca.operator())
        self._stranger = server.ca and self.context()

    def context(self, pair=None):
        return tls_context(self.server.ca.cert, pair)

    def line(self, context=None):
        return self.enter_context(contextlib.closing(Line(self.server.address, context)))

    def operator(self):
        return self.line(self._operator)

    def stranger(self):
        """Shakes hands, with no certificate."""
        return self.line(self._stranger)

    def settle(self):
        """Waits until the server has accepted every connection and read every byte sent to it."""
        self.server.until(lambda: not self._queued(), 30, "it to read what was sent", 0.01)

    def _queued(self):
        port = f":{int(self.server.address.rpartition(':')[2]):04X}"
        for row in Path("/proc/net/tcp").read_text().splitlines():
            if port in row:
                _, local, remote, state, queues, *_ = row.split()
                unsent, unread = (int(size, 16) for size in queues.split(":"))
                is_open = state in ("01", "0A")
                if is_open and (unread if local.endswith(port) else unsent if remote.endswith(port) else 0):
                    return True
        return False
