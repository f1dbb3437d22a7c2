"""CPU, memory and latency while watching many clusters. The API servers are scripted, for scale."""
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from harness import greedy
from harness.client import GRANT, NOT_FOUND
from harness.exchange import Exchange
from harness.objects import numbered_token, secret_name
from harness.scripted import ScriptedApi
from quiet_api import QuietApi
from rig import IDLE, Row, await_live, cpu_seconds, millis, stored_secret, timed
from strain.usage import MIB, memory


def sync(rig):
    def cpu_to_sync(folder):
        with rig.bootgate("--kubeconfig-dir", folder, ready=False) as server:
            await_live(server, 1000)
            cpu = cpu_seconds(server)
            assert server.review(numbered_token(2), "c999").verdict == GRANT
            return cpu

    with QuietApi(rig.folder, 3) as api:
        folder = api.kubeconfigs(1000)
        cpu = statistics.median(cpu_to_sync(folder) for _ in range(3))
    yield Row("CPU to sync 1,000 clusters of 3 tokens", f"{cpu:.2f} s", "2.5 s", cpu / 2.5, 1)


def idle(rig):
    with QuietApi(rig.folder, 100) as api:
        with rig.bootgate("--kubeconfig-dir", api.kubeconfigs(1000), ready=False) as server:
            await_live(server, 1000)
            before, start = cpu_seconds(server), time.monotonic()
            yield IDLE
            share = (cpu_seconds(server) - before) / (time.monotonic() - start)
            size = memory(server) / MIB
            assert server.review(numbered_token(99), "c999").verdict == GRANT
    yield Row("Memory, 1,000 clusters of 100 tokens", f"{size:.1f} MiB", "120 MiB", size / 120, 1)
    yield Row("Their idle CPU", f"{share:.2%} of a core", "3%", share / 0.03, 1)


def join_from_readiness(server, names):
    """Nodes join one after another, and each tries once. Returns the slowest's seconds and the number refused."""
    server.until(lambda: server.get("/readyz").status == 200, 180, "readiness", 0.02)
    verdicts = []
    slowest = max(timed(lambda: verdicts.append(server.review(numbered_token(99), name).verdict)) for name in names)
    return slowest, len(names) - verdicts.count(GRANT)


def large(rig):
    names = [f"c{number}" for number in random.Random(0).sample(range(10_000), 300)]
    with QuietApi(rig.folder, 100) as api, ThreadPoolExecutor(1) as pool:
        folder = api.kubeconfigs(10_000)
        start = time.monotonic()
        with rig.bootgate("--kubeconfig-dir", folder, ready=False) as server:
            joins = pool.submit(join_from_readiness, server, names)
            await_live(server, 10_000)
            took, cpu, api_cpu = time.monotonic() - start, cpu_seconds(server), cpu_seconds(api)
            slowest, refused = joins.result()
            size, faults = memory(server) / MIB, len(server.events("cluster-state", level="error"))
    yield Row(f"10,000 clusters of 100 tokens all live (CPU: {cpu:.0f} s, and {api_cpu:.0f} s in their API server)",
              f"{took:.1f} s", "60 s", took / 60, 1)
    yield Row(f"Slowest of {len(names)} joins from the moment of readiness", millis(slowest), "1 s", slowest, 1)
    yield Row("Joins refused, and clusters that failed meanwhile", f"{refused} and {faults}", "none",
              refused + faults, 0)
    yield Row("Memory, 10,000 clusters", f"{size:.0f} MiB")


def revocation_p99(api, server, numbers):
    """From a deletion to the first reply that shows it, so the time of the scripts on both sides is in it too."""
    def revoke(name, token):
        api.clusters[name].delete(secret_name(token))
        server.until(lambda: server.review(token, name).verdict == NOT_FOUND, 5, "the revocation", 0.0002)

    delays = []
    for number in numbers:
        name, token = f"c{number % 100}", numbered_token(number // 100)
        assert server.review(token, name).verdict == GRANT
        delays.append(timed(lambda: revoke(name, token)))
        time.sleep(0.005)
    return statistics.quantiles(delays, n=100)[-1]


def flood(rig):
    with ScriptedApi(rig.folder / "flood") as api:
        for name in ["flooder", *(f"c{number}" for number in range(100))]:
            api.cluster(name).put(*map(stored_secret, range(10)))
            api.kubeconfig(name)
        with rig.bootgate("--kubeconfig-dir", api.kubeconfigs) as server:
            await_live(server, 101)
            quiet = revocation_p99(api, server, range(500))
            api.clusters["flooder"].inject(greedy.flood_events, Exchange.end)
            server.until(lambda: "its share" in server.stderr(), 20, "the flood")
            flooded = revocation_p99(api, server, range(500, 1000))
            assert "its share" in server.clusters()["flooder"]["cause"], "the flood ended early"
    yield Row(f"p99 of a revocation beside a tenant that floods ({millis(quiet)} without)", millis(flooded), "100 ms",
              flooded / 0.1, 1)
