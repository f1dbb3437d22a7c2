"""Keeps one bootgate under churn, and fails on a wrong answer, a crash, or growth of memory or descriptors."""
import argparse
import collections
import contextlib
import shutil
import statistics
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from certificates import Certificates
from driver import Driver
from harness import greedy
from harness.bootgate import SANITIZER_REPORT, Bootgate
from harness.kubernetes import Cluster, Etcd
from harness.objects import write
from harness.scripted import ScriptedApi
from model import STALENESS
from sources import DiscoveredTenant, FolderTenant, Manifest, Real
from strain.line import Dialer, head
from strain.usage import MIB, descriptors, memory

IDLE_LIMIT = 120
MEMORY_SLACK = 1 * MIB
DESCRIPTOR_SLACK = 2
GREEDY_BUDGET_MIB = 256
GREEDY_TENANTS = {"flooding": greedy.flood_events, "stalling": greedy.stall_in_mid_page,
                  "oversized": greedy.large_tokens(250)}


def observe(server, samples, stop):
    """Measures the process, and reads its metrics as a scraper would."""
    while not stop.wait(2):
        assert server.running(), f"bootgate exited {server.child.returncode}"
        assert server.get("/metrics").status == 200
        samples.append((memory(server), descriptors(server)))


def idle(server, counts, stop):
    """The one limit that takes too long for the ordinary tests."""
    while not stop.is_set():
        with Dialer(server) as dial:
            line, started = dial.operator(), time.monotonic()
            line.ask(head(start="GET /livez"))
            while not stop.wait(0.25) and not line.closed():
                assert time.monotonic() - started < IDLE_LIMIT + 5, "an idle connection was kept too long"
            if line.closed():
                assert time.monotonic() - started > IDLE_LIMIT, "an idle connection was closed too soon"
                counts[f"idle connections closed at {IDLE_LIMIT} s"] += 1


def growth(samples, build):
    """Prints each quarter's median, and returns what grew. The first quarter is for warming up."""
    size = len(samples) // 4
    if size == 0:
        return ["the run was too short to measure"]
    quarters = [zip(*samples[n * size:(n + 1) * size]) for n in range(4)]
    resident, files = zip(*([statistics.median(column) for column in quarter] for quarter in quarters))
    print("resident MiB by quarter:", *(f"{each / MIB:.1f}" for each in resident))
    print("descriptors by quarter:", *(f"{each:.0f}" for each in files))
    grown = {"memory": resident[3] - resident[1] > MEMORY_SLACK, "descriptors": files[3] - files[1] > DESCRIPTOR_SLACK}
    if build == "tsan":
        # ThreadSanitizer's own records grow for as long as it runs.
        del grown["memory"]
    return [f"{what} grew" for what in grown if grown[what]]


def within_budget(server):
    """Greedy tenants come and go all the time, so the peak is judged in place of growth."""
    peak = memory(server, "VmHWM") / MIB
    evicted = [line["cluster"] for line in server.events("cluster-state", state="syncing")
               if "--max-memory" in line["message"]]
    print(f"peak resident MiB: {peak:.1f} of {GREEDY_BUDGET_MIB}; evictions: {dict(collections.Counter(evicted))}")
    faults = {"memory passed its budget": peak > GREEDY_BUDGET_MIB, "no tenant was evicted": not evicted,
              "a healthy tenant was evicted": set(evicted) - set(GREEDY_TENANTS)}
    return [fault for fault in faults if faults[fault]]


def add_greedy_tenants(api):
    for name, way in GREEDY_TENANTS.items():
        api.cluster(name).inject(requests=way)
        api.kubeconfig(name)
    return [f"--max-memory={GREEDY_BUDGET_MIB}Mi"]


def start(stack, folder, build, with_greedy):
    cluster = stack.enter_context(Cluster(folder, stack.enter_context(Etcd(folder)))).wait()
    api = stack.enter_context(ScriptedApi(folder / "api"))
    manifest, certificates = Manifest(folder / "tokens.yaml"), Certificates(folder / "tls")
    sources = [Real(cluster), manifest, FolderTenant(api), FolderTenant(api), DiscoveredTenant(api),
               DiscoveredTenant(api)]
    management = write(folder / "management.yaml", api.config("management"))
    limits = add_greedy_tenants(api) if with_greedy else []
    server = Bootgate(
        folder, f"--max-staleness={STALENESS}s", "--threads=2", f"--kubeconfig=real={cluster.kubeconfig}",
        f"--tokens=manifest={manifest.path}", f"--kubeconfig-dir={api.kubeconfigs}", "--discover=secrets",
        f"--discover-kubeconfig={management}", *limits, *certificates.flags, ca=certificates.root, build=build)
    stack.callback(server.kill)
    return server, certificates, [Driver(source, server, certificates) for source in sources]


def soak(stack, folder, minutes, build, with_greedy):
    """Returns what went wrong. The first fault ends the run."""
    server, certificates, drivers = start(stack, folder, build, with_greedy)
    stop, samples, counts, started = threading.Event(), [], collections.Counter(), time.monotonic()
    with ThreadPoolExecutor(len(drivers) + 3) as pool:
        jobs = [pool.submit(driver.run, stop) for driver in drivers]
        jobs += [pool.submit(certificates.run, server, stop), pool.submit(observe, server, samples, stop),
                 pool.submit(idle, server, counts, stop)]
        try:
            wait(jobs, minutes * 60, FIRST_EXCEPTION)
        finally:
            stop.set()
    counts["reviews held"] = len(server.audit(held=True))
    print(f"{time.monotonic() - started:9.0f} seconds")
    for name, count in sorted(sum((each.counts for each in [*drivers, certificates]), counts).items()):
        print(f"{count:9} {name}")
    faults = ["".join(traceback.format_exception(job.exception())) for job in jobs if job.exception()]
    faults += within_budget(server) if with_greedy else growth(samples, build)
    if status := server.stop():
        faults.append(f"bootgate exited {status}")
    if SANITIZER_REPORT.search(server.stderr()):
        faults.append("a sanitizer made a report on bootgate's standard error")
    if not counts["reviews held"]:
        faults.append("no review was held")
    return faults


def main():
    parser = argparse.ArgumentParser(prog="tests/soak/run", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=10)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--greedy", action="store_true", help="add a flooding, a stalling and an oversized tenant")
    mode.add_argument("--tsan", dest="build", action="store_const", const="tsan", default="release",
                      help="run the ThreadSanitizer build")
    args = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="bootgate-soak-"))
    with contextlib.ExitStack() as stack:
        faults = soak(stack, folder, args.minutes, args.build, args.greedy)
    if faults:
        sys.exit("\n".join([*faults, f"FAILED; the logs are in {folder}"]))
    shutil.rmtree(folder)
    print("passed: no wrong answer, no crash, and memory within bounds")


if __name__ == "__main__":
    main()
