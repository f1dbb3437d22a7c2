"""Each command, and discovery, at a usual size and at ten times that, and what each does to reviews meanwhile."""
import random
import resource
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from harness.bootgate import command
from harness.client import GRANT
from harness.objects import discovery_secret, numbered_token, timestamp, token_secret, write
from harness.scripted import ScriptedApi
from quiet_api import QuietApi
from rig import GROUP, Row, await_live, cpu_seconds, millis, random_tokens, random_word, timed

GROWTH = 12


def varied_tokens(folder, count):
    """Writes manifests that differ in IDs, lifetimes, groups and descriptions. Returns their tokens."""
    chance = random.Random(count)

    def manifest(token):
        extra = [f"system:bootstrappers:{random_word(chance, 8)}" for _ in range(chance.choice([0, 0, 1, 3]))]
        return token_secret(token, {
            "expiration": chance.choice([None, timestamp(-3600), timestamp(10**6), timestamp(10**5)]),
            "auth-extra-groups": ",".join([GROUP, *extra]),
            "description": random_word(chance, chance.randrange(80))},
            creationTimestamp=timestamp(-chance.randrange(10**6)))

    tokens = random_tokens(chance, count)
    for first in range(0, len(tokens), 500):
        write(folder / f"{first}.yaml", *map(manifest, tokens[first:first + 500]))
    write(folder / "probe.yaml", token_secret(numbered_token(0)))
    return tokens


def expect(text, *words):
    """Runs a command, whose output must hold the text. `lint` exits with 1 where it has findings."""
    done = command(*words, build="release")
    assert done.returncode in (0, int(words[0] == "lint")) and text in done.stdout, done.stdout[-500:] + done.stderr


def ask(rig, server, text, *words):
    expect(text, *words, "--server", server.url, "--ca-file", rig.ca.cert, "--cert-file", rig.operator.cert,
           "--key-file", rig.operator.key)


def median_cpu(jobs, *servers):
    """Each job's CPU, in the command that it runs and in the server together."""
    def used():
        commands = resource.getrusage(resource.RUSAGE_CHILDREN)
        return commands.ru_utime + commands.ru_stime + sum(map(cpu_seconds, servers))

    def cpu_of(job):
        before = used()
        job()
        return used() - before

    return {name: statistics.median(cpu_of(job) for _ in range(9)) for name, job in jobs.items()}


def slowest_review_during(server, job):
    """Reviews follow each other a millisecond apart for as long as the job runs, so any stall meets one."""
    def review():
        assert server.review(numbered_token(0)).verdict == GRANT

    review()
    with ThreadPoolExecutor(1) as pool:
        running, delays = pool.submit(job), []
        while not delays or not running.done():
            delays.append(timed(review))
            time.sleep(0.001)
        running.result()
    return max(delays)


def with_tokens(rig, count):
    folder = rig.folder / f"varied-{count}"
    tokens = varied_tokens(folder, count)
    policy = write(rig.folder / "policy.yaml", {"rules": [
        {"clusters": [f"team-{number}:*"], "requireExpiration": True, "maxAge": f"{24 * number}h",
         "allowedGroups": [GROUP]} for number in range(1, 11)]})
    times = median_cpu({"`lint --policy`": lambda: expect("policy", "lint", "--policy", policy, folder)})
    with rig.bootgate("--tokens", folder) as server:
        times["loading manifests"] = cpu_seconds(server)
        # This gives `explain` a history to read, of tokens that are good, expired and mistyped.
        for token in tokens[::20]:
            server.review(token)
            server.review(token[:-1] + "0")
        jobs = {"`explain CLUSTER`": lambda: ask(rig, server, "expired", "explain", "default"),
                "`tokens`": lambda: ask(rig, server, max(tokens)[:6], "tokens", "default")}
        times.update(median_cpu(jobs, server))
        return times, {name: slowest_review_during(server, job) for name, job in jobs.items()}


def with_clusters(rig, count):
    """The clusters are Cluster API's, and all appear at once while the server runs."""
    with QuietApi(rig.folder, 20, "varied") as tenants, ScriptedApi(rig.folder / f"management-{count}") as api:
        secrets = [discovery_secret("cluster-api", f"team-{number % 50}", f"c{number}", tenants.config(number))
                   for number in range(count)]
        management, last = api.cluster("management"), f":c{count - 1}"
        with rig.bootgate("--tokens", rig.manifests(1000), "--discover", "cluster-api", "--discover-kubeconfig",
                          api.kubeconfig("management")) as server:
            def discover():
                management.put(*secrets)
                await_live(server, count + 1)

            before = cpu_seconds(server)
            stalls = {"discovery": slowest_review_during(server, discover)}
            times = {"discovery and sync": cpu_seconds(server) - before}
            jobs = {"`tokens --all`": lambda: ask(rig, server, last, "tokens", "--all"),
                    "`status`": lambda: ask(rig, server, last, "status"), "`/metrics`": lambda: server.get("/metrics")}
            times.update(median_cpu(jobs, server))
            return times, {**stalls, **{name: slowest_review_during(server, job) for name, job in jobs.items()}}


def growth(rig, measure, usual, unit):
    (small, _), (large, stalls) = measure(rig, usual), measure(rig, 10 * usual)
    for name in small:
        yield Row(f"CPU for {name}, {10 * usual:,} {unit}", millis(large[name]), f"{usual:,}: {millis(small[name])}",
                  large[name] / small[name], GROWTH)
    name, worst = max(stalls.items(), key=lambda item: item[1])
    yield Row(f"Slowest review meanwhile (during {name})", millis(worst), "100 ms", worst / 0.1, 1)


def tokens(rig):
    yield from growth(rig, with_tokens, 2000, "tokens")


def clusters(rig):
    yield from growth(rig, with_clusters, 200, "clusters")
