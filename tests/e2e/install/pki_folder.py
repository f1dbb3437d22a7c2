"""Runs `bootgate init`, and uses what it wrote and printed."""
import re
import shlex
from pathlib import Path

from harness.bootgate import Bootgate, command, tls_flags
from harness.client import Client
from harness.pki import Pair


def printed_command(output, start):
    """The first command in `output` that begins with `start`, as a shell would read it."""
    found = [line.strip() for line in output.replace("\\\n", "").splitlines() if line.strip().startswith(start)]
    assert found, output
    return found[0]


class PkiFolder:
    """Also stands in for the harness's Authority, so that its Bootgate calls as this folder's operator."""

    def __init__(self, path, port, *clusters, host="127.0.0.1"):
        self.path, self.port = Path(path), port
        done = command("init", path, "--host", host, "--port", port, *[f"--cluster={name}" for name in clusters])
        assert done.returncode == 0, done.stderr
        self.output = done.stdout
        self.cert = self.path / "ca.crt"

    def pair(self, stem):
        return Pair(self.path / f"{stem}.crt", self.path / f"{stem}.key")

    def operator(self):
        return self.pair("operator")

    def webhook(self, cluster):
        return self.path / "clusters" / cluster / "webhook.kubeconfig"

    def client(self, port=None):
        return Client(f"https://127.0.0.1:{port or self.port}", self.cert, self.operator())

    def api_server_flags(self):
        """The flags that init printed, which are for its first cluster."""
        lines = re.findall(r"^ +(--(?:authentication|enable)-.*)$", self.output, re.M)
        return [shlex.split(line)[0] for line in lines]

    def serve(self, *flags, **options):
        server = self.pair("server")
        return Bootgate(self.path.parent, *flags, *tls_flags(server.cert, server.key, self.cert), ca=self,
                        listen=f"127.0.0.1:{self.port}", **options)
