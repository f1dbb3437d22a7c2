"""Memory, idle CPU and latency while watching clusters. The API server is scripted, for scale."""
import asyncio
import contextlib
import json
import queue
import random
import re
import resource
import statistics
import threading
import time

from harness.objects import inline, numbered_token
from harness.scripted import ScriptedApi
from rig import cpu_seconds, stored_secret, timed
from strain.usage import MIB, memory

PAGE = 500
# Its version is ahead of every list's and no bookmark ever comes, as on etcd 3.4. So planned relists do happen.
PROBE_REPLY = b'{"kind":"SecretList","apiVersion":"v1","metadata":{"resourceVersion":"2"},"items":[]}'


class CannedCluster:
    """Serves pages made beforehand, so that the scripted server takes little CPU from the load."""

    def __init__(self, pages):
        self.pages, self.events = pages, queue.SimpleQueue()

    def serve(self, exchange):
        if exchange.is_probe:
            return exchange.reply(200, PROBE_REPLY)
        if not exchange.is_watch:
            return exchange.reply(200, self.pages[int(exchange.query.get("continue", 0))])
        exchange.begin()
        deadline = exchange.time + int(exchange.query["timeoutSeconds"])
        try:
            while event := self.events.get(timeout=max(0, deadline - time.monotonic())):
                self.sent_at = time.monotonic()
                exchange.event(*event)
        except queue.Empty:
            pass
        exchange.end()


def pages_of(tokens):
    def page(first):
        more = {"continue": str(first // PAGE + 1)} if first + PAGE < tokens else {}
        items = [stored_secret(number) for number in range(first, min(first + PAGE, tokens))]
        return json.dumps({"kind": "SecretList", "apiVersion": "v1", "metadata": {"resourceVersion": "1", **more},
                           "items": items}, separators=(",", ":")).encode()
    return [page(first) for first in range(0, tokens, PAGE)]


def scripted_fleet(rig, clusters, tokens):
    """Each cluster has a client certificate of its own. The first is named default."""
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    threading.stack_size(256 * 1024)
    api, pages = ScriptedApi(rig.folder / f"fleet-{time.monotonic_ns()}"), pages_of(tokens)
    for name in ["default", *(f"c{number}" for number in range(1, clusters))]:
        api.clusters[name] = CannedCluster(pages)
        api.kubeconfig(name, user=inline(api.ca.client(name)))
    return api


@contextlib.contextmanager
def served_from_one_thread(api):
    """Takes over the port of a quiet fleet, since Python can't keep up with 10,000 threads."""
    page, loop = api.clusters["default"].pages[0], asyncio.new_event_loop()

    async def converse(reader, writer):
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while head := await reader.readuntil(b"\r\n\r\n"):
                writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                if watch := re.search(rb"timeoutSeconds=(\d+)", head):
                    await asyncio.sleep(int(watch[1]))
                else:
                    body = PROBE_REPLY if b"bootgate_probe" in head else page
                    writer.write(b"%x\r\n%s\r\n" % (len(body), body))
                writer.write(b"0\r\n\r\n")

    api.stop()
    server = loop.run_until_complete(asyncio.start_server(converse, "127.0.0.1", api.port, ssl=api.context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield
    loop.call_soon_threadsafe(server.close)


def await_live(server, clusters):
    server.until(lambda: server.stderr().count('"state":"live"') >= clusters, 300, "every cluster", 0.2)


def watch_fleet(rig, clusters, idle_seconds):
    with scripted_fleet(rig, clusters, 100) as api, served_from_one_thread(api):
        start = time.monotonic()
        with rig.bootgate("--kubeconfig-dir", api.kubeconfigs, ready=False) as server:
            await_live(server, clusters)
            sync, cpu = time.monotonic() - start, cpu_seconds(server)
            time.sleep(idle_seconds)
            idle = (cpu_seconds(server) - cpu) / idle_seconds
            assert server.review(numbered_token(99)).answer == "grant"
            faults = len(server.events("cluster-state", level="error"))
            return {"sync": sync, "idle": idle, "memory": memory(server) / MIB, "faults": faults}


def fleet(rig):
    """The 1,000 idle for four minutes, so that each cluster's planned relist is counted."""
    usual, large = watch_fleet(rig, 1000, 240), watch_fleet(rig, 10_000, 40)
    yield "Memory, 1,000 clusters of 100", f"{usual['memory']:.1f} MiB", "120 MiB", usual["memory"] / 120, 1
    yield "Idle CPU, 1,000 clusters", f"{usual['idle']:.2%} of a core", "3%", usual["idle"] / 0.03, 1
    yield ("Memory, 10,000 clusters", f"{large['memory']:.0f} MiB", f"1,000: {usual['memory']:.1f} MiB",
           large["memory"] / usual["memory"], 11)
    yield ("Time to sync 10,000 clusters", f"{large['sync']:.1f} s", f"1,000: {usual['sync']:.1f} s",
           large["sync"] / usual["sync"], 11)
    yield "Clusters that left `live`, of 10,000", str(large["faults"]), "none", large["faults"], 0


def readiness(rig, clusters=10_000, joins=300):
    """From the moment of readiness, nodes join clusters picked at random, one after another. Each tries once."""
    with scripted_fleet(rig, clusters, 100) as api, served_from_one_thread(api):
        with rig.bootgate("--kubeconfig-dir", api.kubeconfigs, ready=False) as server:
            server.until(lambda: server.get("/readyz").status == 200, 300, "readiness", 0.02)
            answers, delays = [], []
            for name in random.Random(0).sample(sorted(api.clusters), joins):
                delays.append(timed(lambda: answers.append(server.review(numbered_token(99), name).answer)))
    refused = joins - answers.count("grant")
    yield (f"Slowest of {joins} joins from the moment of readiness, {clusters:,} clusters",
           f"{max(delays) * 1e3:.0f} ms", "1 s", max(delays), 1)
    yield "Joins refused, of those", str(refused), "none", refused, 0


def events(rig):
    """From the scripted server's write to the first reply that shows it, so the client's time is in it too."""
    with scripted_fleet(rig, 1000, 100) as api, rig.bootgate("--kubeconfig-dir", api.kubeconfigs) as server:
        await_live(server, 1000)
        cluster, delays = api.clusters["default"], []
        for number in range(2000):
            kind, wanted = ("DELETED", "skip") if number % 2 else ("ADDED", "grant")
            cluster.events.put((kind, stored_secret(1000 + number // 2)))
            assert timed(lambda: server.until(
                lambda: server.review(numbered_token(1000 + number // 2)).answer == wanted, 5, kind, 0)) < 5
            delays.append(time.monotonic() - cluster.sent_at)
    p99 = statistics.quantiles(delays, n=100)[-1]
    yield "p99 from a watch event to the changed answer", f"{p99 * 1e3:.2f} ms", "5 ms", p99 / 0.005, 1
