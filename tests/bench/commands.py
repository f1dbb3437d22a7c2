"""Each command and route at a usual size and at ten times that, and what each does to reviews meanwhile."""
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from fleet import await_live, scripted_fleet
from harness.bootgate import command
from harness.client import Client
from harness.kubernetes import Cluster, Etcd, webhook_kubeconfig
from harness.objects import numbered_token
from rig import cpu_seconds, timed

GROWTH = 12


def succeed(*words):
    done = command(*words, build="release")
    assert done.returncode == 0, done.stderr


def ask(rig, server, *words):
    succeed(*words, "--server", server.url, "--ca-file", rig.ca.cert, "--cert-file", rig.operator.cert,
            "--key-file", rig.operator.key)


def median_time(job):
    return statistics.median(timed(job) for _ in range(3))


def worst_review_during(rig, server, job):
    """The slowest of 1,000 reviews a second, while the job runs again and again."""
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(rig.load, server, tokens=100, rate=1000, seconds=4)
        while not load.done():
            job()
        return load.result()["max"]


def reload_cpu(server, folder):
    before, reloads = cpu_seconds(server), len(server.events("reloaded"))
    os.utime(folder / "0.yaml")
    server.await_event("reloaded", reloads + 1, 60)
    return cpu_seconds(server) - before


def with_tokens(rig, count):
    folder = rig.manifests(count)
    start = time.monotonic()
    with rig.bootgate("--tokens", folder) as server:
        jobs = {"`tokens`": lambda: ask(rig, server, "tokens", "default"),
                "`explain`": lambda: ask(rig, server, "explain", "default", "000042")}
        times = {"Loading manifests": time.monotonic() - start, "Reloading them (CPU)": reload_cpu(server, folder),
                 "`lint`": median_time(lambda: succeed("lint", folder)),
                 **{name: median_time(job) for name, job in jobs.items()}}
        jobs["a reload"] = lambda: reload_cpu(server, folder)
        return times, {name: worst_review_during(rig, server, job) for name, job in jobs.items()}


def with_clusters(rig, count):
    names = [word for number in range(count) for word in ("--cluster", f"c{number}")]
    times = {"`init`": timed(lambda: succeed("init", rig.folder / f"init-{count}", "--host", "example.test", *names))}
    with scripted_fleet(rig, count, 100) as api, rig.bootgate("--kubeconfig-dir", api.kubeconfigs) as server:
        await_live(server, count)
        jobs = {"`status`": lambda: ask(rig, server, "status"), "`/metrics`": lambda: server.get("/metrics")}
        times.update({name: median_time(job) for name, job in jobs.items()})
        return times, {name: worst_review_during(rig, server, job) for name, job in jobs.items()}


def growth(rig):
    for measure, usual, unit in ((with_tokens, 10_000, "tokens"), (with_clusters, 300, "clusters")):
        (small, _), (large, stalls) = measure(rig, usual), measure(rig, 10 * usual)
        for name in small:
            yield (f"{name}, {10 * usual:,} {unit}", f"{large[name] * 1e3:.0f} ms",
                   f"{usual:,}: {small[name] * 1e3:.0f} ms", large[name] / small[name], GROWTH)
        name, worst = max(stalls.items(), key=lambda item: item[1])
        yield f"Slowest review meanwhile (during {name})", f"{worst * 1e3:.1f} ms", "100 ms", worst / 0.1, 1


def storm(rig):
    """Callers join at once through a real API server, each with a token of its own, so that none is cached."""
    with rig.bootgate("--tokens", rig.manifests(1000)) as server, Etcd(rig.folder / "storm-etcd") as etcd:
        webhook = webhook_kubeconfig(rig.folder / "webhook.yaml", server.url, rig.ca, "default")
        with Cluster(rig.folder / "storm", etcd, webhook=webhook) as cluster:
            cluster.wait()

            def join(number):
                bearer = {"Authorization": f"Bearer {numbered_token(number)}"}
                client = Client(cluster.url, cluster.ca.cert, headers=bearer)
                reply = client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
                assert reply.json["status"]["userInfo"]["username"] == f"system:bootstrap:{number:06d}"

            def wave(first, callers):
                before = cpu_seconds(server)
                with ThreadPoolExecutor(callers) as pool:
                    took = timed(lambda: list(pool.map(join, range(first, first + callers))))
                return took, cpu_seconds(server) - before

            (few, _), (many, cpu) = wave(0, 20), wave(20, 200)
    yield (f"A storm of 200 joins ({cpu * 1e3:.0f} ms of bootgate's CPU)", f"{many * 1e3:.0f} ms",
           f"20: {few * 1e3:.0f} ms", many / few, GROWTH)
