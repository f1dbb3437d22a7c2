"""One HTTP/1.1 request to a scripted server, and the ways to answer it, good and bad."""
import json
import select
import socket
import struct
import time
from urllib.parse import parse_qsl, urlsplit


class Hangup(Exception):
    """Ends the connection."""


def status_object(code, message="scripted fault"):
    return {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message}


class Exchange:
    def __init__(self, connection, stream):
        line = stream.readline(65536).decode()
        if not line:
            raise Hangup
        self.connection = connection
        self.time = time.monotonic()
        _, target, _ = line.split(" ")
        url = urlsplit(target)
        self.path, self.query = url.path, dict(parse_qsl(url.query, keep_blank_values=True))
        self.is_watch = self.query.get("watch") in ("1", "true")
        self.is_probe = "metadata.name=bootgate_probe" in self.query.get("fieldSelector", "")
        # The name that a list of one Secret asks for, or "".
        self.name = self.query.get("fieldSelector", "").partition("metadata.name=")[2]
        self.headers = {}
        while header := stream.readline(65536).decode().strip():
            name, _, value = header.partition(":")
            self.headers[name.lower()] = value.strip()
        self.wants_metadata = "as=PartialObjectMetadata" in self.headers.get("accept", "")
        certificate = connection.getpeercert() if hasattr(connection, "getpeercert") else None
        subject = dict(part[0] for part in certificate["subject"]) if certificate else {}
        # Who is calling: a certificate's common name, else a bearer token.
        self.user = subject.get("commonName") or self.headers.get("authorization", "").removeprefix("Bearer ")

    def send(self, data):
        self.connection.sendall(data)

    def reply(self, code, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send(self._head(code, {"Content-Length": len(body), **(headers or {})}) + body)

    def fail(self, code, headers=None):
        self.reply(code, status_object(code), headers)

    def begin(self):
        self.send(self._head(200, {"Transfer-Encoding": "chunked"}))

    def chunk(self, data):
        self.send(b"%x\r\n%s\r\n" % (len(data), data))

    def event(self, kind, body):
        self.chunk(json.dumps({"type": kind, "object": body}).encode() + b"\n")

    def end(self):
        self.chunk(b"")

    def close(self):
        raise Hangup

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise Hangup

    def hang(self):
        """Says nothing more, and holds the socket open until the client gives up."""
        self.closed(wait=120)
        raise Hangup

    def closed(self, wait=0):
        """Whether the client has closed its end."""
        if self.connection.fileno() < 0:
            return True
        poller = select.poll()
        poller.register(self.connection, select.POLLRDHUP)
        return bool(poller.poll(wait * 1000))

    @staticmethod
    def _head(code, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {code} Scripted\r\nContent-Type: application/json\r\n{lines}\r\n".encode()
