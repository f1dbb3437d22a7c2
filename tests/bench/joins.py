"""Many nodes that join at once, with a real API server."""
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
    folder, port, lost = rig.folder / "storm", free_port(), {"built-in": 0, "webhook": 0}
    numbers = {name: itertools.count() for name in lost}

    def p99_of_round(name, cluster):
        tokens = list(itertools.islice(numbers[name], CALLERS))
        results = all_at_once(cluster.url, cluster.ca.cert, None,
                              "/apis/certificates.k8s.io/v1/certificatesigningrequests",
                              [certificate_request(number) for number in tokens])
        for number, (_, reply) in zip(tokens, results):
            if reply and reply.status == 201:
                assert reply.json["spec"]["username"] == f"system:bootstrap:{number:06d}"
            else:
                lost[name] += 1
        time.sleep(0.5)
        return statistics.quantiles([took for took, _ in results], n=100)[-1]

    webhook = webhook_kubeconfig(folder / "webhook.yaml", f"https://127.0.0.1:{port}", rig.ca, "default")
    with Etcd(folder / "etcd") as etcd, Cluster(folder / "built-in", etcd, "built-in", bootstrap_auth=True) as builtin:
        with Cluster(folder / "webhook", etcd, "webhook", webhook=webhook) as ours:
            for cluster in (builtin, ours):
                cluster.wait().bind("system:node-bootstrapper", "system:bootstrappers")
                create_tokens(cluster, CALLERS * rig.rounds)
            with rig.bootgate("--kubeconfig", ours.kubeconfig, listen=f"127.0.0.1:{port}") as server:
                await_live(server, 1)
                move_to_server_core(etcd.process, builtin.process, ours.process)
                before = cpu_seconds(server)
                p99 = rig.alternate({"built-in": lambda: p99_of_round("built-in", builtin),
                                     "webhook": lambda: p99_of_round("webhook", ours)})
                cpu = (cpu_seconds(server) - before) / rig.rounds
    yield Row(f"p99 in a storm of {CALLERS} joins ({millis(cpu)} of bootgate's CPU)", millis(p99["webhook"]),
              f"built-in {millis(p99['built-in'])}", p99["webhook"] / p99["built-in"], 1.25)
    yield Row(f"Joins lost, of {CALLERS * rig.rounds:,}", str(lost["webhook"]), f"built-in {lost['built-in']}",
              lost["webhook"], 0)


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
