"""A loopback TCP server with a thread for each connection."""
import contextlib
import socket
import threading

from .exchange import Hangup
from .process import free_port


class Listener:
    """Calls `self.converse(connection)` for each connection. `stop()` refuses new ones until `start()`."""

    def __init__(self, context=None, port=None):
        self.context = context
        self.port = port or free_port()
        self._open = set()
        self.start()

    def start(self):
        self._socket = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        threading.Thread(target=self._accept, args=[self._socket], daemon=True).start()

    def stop(self):
        for each in [self._socket, *self._open]:
            with contextlib.suppress(OSError):
                # The plain socket's method leaves TLS state alone, which another thread may be using.
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        self._socket.close()

    def _accept(self, listening):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._run, args=[listening.accept()[0]], daemon=True).start()

    def _run(self, connection):
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.context:
                connection = self.context.wrap_socket(connection, server_side=True)
            self._open.add(connection)
            self.converse(connection)
        except (OSError, Hangup):
            pass
        finally:
            self._open.discard(connection)
            connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
