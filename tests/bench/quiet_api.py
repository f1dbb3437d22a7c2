"""A scripted API server for thousands of clusters in which nothing changes.

Every cluster has the same numbered tokens, whose list is made once. With `varied`, each has random ones of its own.

It is a process of its own with one thread, since the harness's server has a thread for each connection:

    quiet_api.py PORT TOKENS numbered|varied CERTIFICATE_AND_KEY CA
"""
import asyncio
import contextlib
import json
import random
import re
import ssl
import sys

import kubeadm_pki
from harness.objects import b64, kubeconfig, write
from harness.process import Process, free_port
from rig import X25519_ONLY, random_tokens, stored_secret

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"


class QuietApi(Process):
    def __init__(self, folder, tokens, kind="numbered"):
        self.port = free_port()
        pki = [kubeadm_pki.server_file(), kubeadm_pki.ca_file()]
        super().__init__(folder, "quiet-api", [sys.executable, __file__, self.port, tokens, kind, *pki], X25519_ONLY)
        try:
            self.until(self.stdout)
        except BaseException:
            self.kill()
            raise

    def config(self, number):
        ca, certificate, key = map(b64, kubeadm_pki.cluster_credentials(number))
        return kubeconfig(f"https://127.0.0.1:{self.port}/clusters/c{number}",
                          user={"client-certificate-data": certificate, "client-key-data": key},
                          cluster={"certificate-authority-data": ca})

    def kubeconfigs(self, count):
        """A new folder of YAML kubeconfigs, for the clusters c0, c1 and so on."""
        for number in range(count):
            write(self.logs / "kubeconfigs" / f"c{number}.yaml", self.config(number))
        return self.logs / "kubeconfigs"


def list_reply(version, items):
    body = json.dumps({"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": version},
                       "items": items}, separators=(",", ":")).encode()
    return b"%s%x\r\n%s\r\n%s" % (HEAD, len(body), body, LAST_CHUNK)


async def serve(port, tokens, kind, pair, ca):
    # A probe's version is ahead of every list's and no bookmark ever comes, as on etcd 3.4. So planned relists happen.
    page, probe = list_reply("1", [stored_secret(number) for number in range(tokens)]), list_reply("2", [])

    async def converse(reader, writer):
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while head := await reader.readuntil(b"\r\n\r\n"):
                if watch := re.search(rb"timeoutSeconds=(\d+)", head):
                    writer.write(HEAD)
                    await asyncio.sleep(int(watch[1]))
                    writer.write(LAST_CHUNK)
                elif b"bootgate_probe" in head:
                    writer.write(probe)
                elif kind == "varied":
                    varied = random_tokens(random.Random(head.partition(b"?")[0]), tokens)
                    writer.write(list_reply("1", [stored_secret(*each) for each in enumerate(sorted(varied))]))
                else:
                    writer.write(page)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair)
    context.load_verify_locations(ca)
    context.verify_mode = ssl.CERT_REQUIRED
    # kube-apiserver sends one session ticket.
    context.num_tickets = 1
    server = await asyncio.start_server(converse, "127.0.0.1", port, ssl=context, backlog=4096)
    print("serving", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]))
