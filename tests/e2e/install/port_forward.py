"""Stands in for `kubectl port-forward`, which needs a kubelet. Here a pod's port is a port of this machine.
A pod's name can ask for a fault. Each run leaves its pid in the folder $FORWARDS."""
import os
import select
import socket
import sys
from pathlib import Path


def relay(near, far):
    while True:
        for source in select.select([near, far], [], [])[0]:
            data = source.recv(65536)
            if not data:
                return
            (far if source is near else near).sendall(data)


def main():
    address, pod, port = sys.argv[-3:]
    assert address == "--address=127.0.0.1" and port.startswith(":")
    Path(os.environ["FORWARDS"], str(os.getpid())).write_text(" ".join(sys.argv[1:]))
    if pod == "pod/cut-off":
        sys.exit("error: error upgrading connection: no route to the node")
    listener = socket.create_server(("127.0.0.1", 0))
    if pod != "pod/silent":
        print(f"Forwarding from 127.0.0.1:{listener.getsockname()[1]} -> {port[1:]}", flush=True)
    while True:
        with listener.accept()[0] as near:
            try:
                with socket.create_connection(("127.0.0.1", int(port[1:]))) as far:
                    relay(near, far)
            except ConnectionError as error:
                print(error.strerror, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
