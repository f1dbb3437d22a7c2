"""Many nodes that join at once, with a real API server."""
import collections
import contextlib
import functools
import itertools
import json
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.admission import KUBELET_SIGNER, admission_review, node_request
from harness.client import Client
from harness.kubernetes import Cluster, Etcd, webhook_kubeconfig
from harness.objects import b64, numbered_token
from harness.process import free_port
from nginx import nginx
from rig import Row, await_live, cpu_seconds, create_tokens, millis, move_to_server_core

CALLERS = 200
JSON = {"Content-Type": "application/json"}


def all_at_once(url, ca, pair, path, requests):
    """Posts each (body, headers) once, on a new connection. Returns each one's seconds, and its reply or None."""
    client, start = Client(url, ca, pair), []
    # The host's first choice may be so slow that these clients would be the bound. Python can't name X25519.
    client.context.set_ecdh_curve("prime256v1")
    barrier = threading.Barrier(len(requests), lambda: start.append(time.monotonic()))

    def post(request):
        barrier.wait()
        try:
            reply = client.request("POST", path, *request)
        except OSError:
            reply = None
        took = time.monotonic() - start[0]
        client.close()
        return took, reply

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(post, requests))


def certificate_request(number):
    body = {"metadata": {"generateName": "node-csr-"}, "spec": {
        "request": b64(node_request(f"worker-{number}")), "signerName": KUBELET_SIGNER,
        "usages": ["digital signature", "client auth"]}}
    return json.dumps(body).encode(), {**JSON, "Authorization": f"Bearer {numbered_token(number)}"}


def storm(rig):
    """A join is a kubelet's first request: a CSR on a new connection. No API server has its token cached."""
    folder, rounds = rig.folder / "storm", 3 * rig.rounds
    lost, numbers = collections.Counter(), collections.defaultdict(itertools.count)

    def p99_of_round(name):
        tokens = list(itertools.islice(numbers[name], CALLERS))
        results = all_at_once(clusters[name].url, clusters[name].ca.cert, None,
                              "/apis/certificates.k8s.io/v1/certificatesigningrequests",
                              [certificate_request(number) for number in tokens])
        for number, (_, reply) in zip(tokens, results):
            if not reply or reply.status != 201:
                lost[name] += 1
            elif name in ("built-in", "bootgate"):
                assert reply.json["spec"]["username"] == f"system:bootstrap:{number:06d}"
        time.sleep(0.5)
        return statistics.quantiles([took for took, _ in results], n=100)[-1]

    with contextlib.ExitStack() as stack:
        etcd = stack.enter_context(Etcd(folder / "etcd"))
        ports = {"bootgate": free_port(), "http1": stack.enter_context(nginx(rig, "v1beta1")).port,
                 "http2": stack.enter_context(nginx(rig, "v1beta1", http2=True)).port}
        clusters = {"built-in": stack.enter_context(Cluster(folder / "built-in", etcd, bootstrap_auth=True))}
        for name, port in ports.items():
            webhook = webhook_kubeconfig(folder / f"{name}.yaml", f"https://127.0.0.1:{port}", rig.ca, "default")
            clusters[name] = stack.enter_context(Cluster(folder / name, etcd, name, webhook=webhook))
        for cluster in clusters.values():
            cluster.wait().bind("system:node-bootstrapper", "system:bootstrappers")
            create_tokens(cluster, CALLERS * rounds)
        server = stack.enter_context(
            rig.bootgate("--kubeconfig", clusters["bootgate"].kubeconfig, listen=f"127.0.0.1:{ports['bootgate']}"))
        await_live(server, 1)
        move_to_server_core(etcd.process, *(cluster.process for cluster in clusters.values()))
        before = cpu_seconds(server)
        p99 = rig.alternate({name: functools.partial(p99_of_round, name) for name in clusters}, rounds)
        cpu = (cpu_seconds(server) - before) / rounds

    def row(work, name, target=None):
        return Row(work, millis(p99[name]), f"built-in {millis(p99['built-in'])}", p99[name] / p99["built-in"], target)

    assert lost["http1"] + lost["http2"] == 0, "nginx's figures are of joins that failed"
    yield row(f"p99 in a storm of {CALLERS} joins ({millis(cpu)} of bootgate's CPU)", "bootgate", 1.25)
    yield row("The same, with nginx in bootgate's place", "http1")
    yield row("The same, with nginx over HTTP/2", "http2")
    yield Row(f"Joins lost, of {CALLERS * rounds:,}", str(lost["bootgate"]), f"built-in {lost['built-in']}",
              lost["bootgate"], 0)


def gate(rig):
    """Each decision reads its Node from the API server, finds none, and admits the CSR."""
    reviews = [(json.dumps(admission_review(f"worker-{number}", numbered_token(number))).encode(), JSON)
               for number in range(CALLERS)]

    def admitted(reply):
        return reply and reply.status == 200 and reply.json["response"]["allowed"] and reply.reason == "ok"

    def cpu_for_each():
        before = cpu_seconds(server)
        for review in reviews:
            assert admitted(caller.request("POST", "/admit", *review))
        return (cpu_seconds(server) - before) / CALLERS

    def slowest_at_once():
        results = all_at_once(server.url, rig.ca.cert, rig.caller, "/admit", reviews)
        assert all(admitted(reply) for _, reply in results)
        return max(took for took, _ in results)

    with Etcd(rig.folder / "gate-etcd") as etcd, Cluster(rig.folder / "gate", etcd) as cluster:
        create_tokens(cluster.wait(), CALLERS)
        with rig.bootgate("--kubeconfig", cluster.kubeconfig) as server:
            await_live(server, 1)
            caller = server.client(rig.caller)
            slowest = max(slowest_at_once() for _ in range(rig.rounds))
            cpu = statistics.median(cpu_for_each() for _ in range(rig.rounds))
    yield Row("CPU for a gate decision", f"{cpu * 1e3:.2f} ms", "1 ms", cpu / 0.001, 1)
    yield Row(f"Slowest of {CALLERS} decisions at once", millis(slowest), "2 s", slowest / 2, 1)
