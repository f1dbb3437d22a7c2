"""A scripted API server, for faults and for scale. Each cluster has the path prefix /clusters/NAME.

As a process of its own, from tests/e2e:

    python3 -m harness.scripted FOLDER --clusters 1000 --tokens 10

It writes FOLDER/kubeconfigs/c0.json and so on, and prints one JSON line once it is serving. Every cluster holds
objects.numbered_token(n) for each n below --tokens.
"""
import argparse
import json
import re
import resource
import ssl
import threading
import time
from pathlib import Path

from .exchange import Exchange
from .listener import Listener
from .objects import kubeconfig, numbered_token, token_secret, write
from .pki import Authority
from .scripted_cluster import ScriptedCluster

ROUTE = re.compile(r"(?:/clusters/([^/]+))?/api/v1(?:(?:/namespaces/[^/]+)?/secrets|/nodes/[^/]+)")


class ScriptedApi(Listener):
    """`ca` signs the serving certificate and any client certificates. The cluster "" has no path prefix."""

    def __init__(self, folder, hosts=(), tls=True, port=None):
        self.folder = Path(folder)
        self.ca = Authority(self.folder / "pki")
        self.clusters = {}
        self.server_names = set()
        super().__init__(self._context(self.ca.server(*hosts)) if tls else None, port)

    def cluster(self, name, *tokens):
        """The cluster of that name, made on first use, with a good Secret for each token given."""
        return self.clusters.setdefault(name, ScriptedCluster()).put(*map(token_secret, tokens))

    def url(self, name, host="127.0.0.1"):
        return f"{'https' if self.context else 'http'}://{host}:{self.port}{name and '/clusters/' + name}"

    def config(self, name, user=None, cluster=None):
        return kubeconfig(self.url(name), self.context and self.ca.cert, user or {"token": "reader"}, cluster)

    def kubeconfig(self, name, **options):
        """Writes a cluster's kubeconfig into the folder `kubeconfigs`, and returns its path."""
        return write(self.kubeconfigs / f"{name}.json", self.config(name, **options))

    @property
    def kubeconfigs(self):
        return self.folder / "kubeconfigs"

    def converse(self, connection):
        with connection.makefile("rb") as stream:
            while True:
                exchange = Exchange(connection, stream)
                route = ROUTE.fullmatch(exchange.path)
                cluster = route and self.clusters.get(route[1] or "")
                if cluster:
                    cluster.serve(exchange)
                else:
                    exchange.fail(404)

    def _context(self, pair):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pair.cert, pair.key)
        context.load_verify_locations(self.ca.cert)
        context.verify_mode = ssl.CERT_OPTIONAL
        context.sni_callback = lambda _, name, __: self.server_names.add(name)
        return context


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--clusters", type=int, default=1)
    parser.add_argument("--tokens", type=int, default=1, help="in each cluster")
    parser.add_argument("--seconds", type=float, default=3600, help="how long to serve")
    args = parser.parse_args()
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    threading.stack_size(512 * 1024)
    secrets = [token_secret(numbered_token(number)) for number in range(args.tokens)]
    with ScriptedApi(args.folder) as api:
        for number in range(args.clusters):
            api.cluster(f"c{number}").put(*secrets)
            api.kubeconfig(f"c{number}")
        print(json.dumps({"url": api.url(""), "kubeconfigs": str(api.kubeconfigs)}), flush=True)
        time.sleep(args.seconds)


if __name__ == "__main__":
    main()
