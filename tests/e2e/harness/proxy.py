"""An HTTP CONNECT proxy that reaches loopback alone."""
import contextlib
import socket
import threading

from .listener import Listener


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy(Listener):
    """`targets` holds each HOST:PORT asked for. Whatever the host, the tunnel goes to that port on loopback."""

    def __init__(self):
        self.targets = []
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"

    def converse(self, connection):
        with connection.makefile("rb") as stream:
            target = stream.readline().decode().split(" ")[1]
            while stream.readline().strip():
                pass
        self.targets.append(target)
        with socket.create_connection(("127.0.0.1", int(target.rpartition(":")[2]))) as upstream:
            connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            threading.Thread(target=_copy, args=[upstream, connection], daemon=True).start()
            _copy(connection, upstream)
