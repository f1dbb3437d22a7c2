"""Rotates bootgate's serving pair and its callers' CA, and checks that each change takes effect."""
import collections
import contextlib
import ssl

from harness.bootgate import tls_flags
from harness.objects import write
from harness.pki import Authority
from harness.wait import until

PERIOD = 20


class Certificates:
    """`root` signs the serving pairs and is always trusted. Callers get their certificates from `issuer`."""

    def __init__(self, folder):
        self.folder = folder
        self.root, self.issuer = Authority(folder / "root"), Authority(folder / "issuers")
        self.issuers = collections.deque([self.issuer])
        self.counts = collections.Counter()
        self.flags = tls_flags(folder / "tls.crt", folder / "tls.key", folder / "ca.crt")
        self.publish()

    def publish(self):
        pair = self.root.server()
        write(self.folder / "tls.crt", pair.cert)
        write(self.folder / "tls.key", pair.key)
        write(self.folder / "ca.crt", "".join(ca.cert.read_text() for ca in [self.root, *self.issuers]))
        return ssl.PEM_cert_to_DER_cert(pair.cert.read_text())

    def run(self, server, stop):
        def call(authority):
            with contextlib.closing(server.client(authority.operator())) as client:
                client.connection.connect()
                return client.connection.sock.getpeercert(binary_form=True), client.get("/clusters").status

        while not stop.wait(PERIOD):
            self.issuers.append(Authority(self.folder / "issuers"))
            retired = self.issuers.popleft() if len(self.issuers) > 3 else None
            serving = self.publish()
            until(lambda: call(self.issuers[-1]) == (serving, 200), 15, "the new certificates", 0.25)
            assert not retired or call(retired)[1] == 401, "a retired CA is still trusted"
            self.issuer = self.issuers[-1]
            self.counts["certificate rotations"] += 1
