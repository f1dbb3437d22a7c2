"""Real API servers, with the built-in authenticator off, that ask bootgate over mutual TLS."""
import contextlib
import re
import time
from types import SimpleNamespace

import pytest

from harness.client import GRANT, NOT_FOUND, SYNCING
from harness.kubernetes import Cluster, Etcd, webhook_kubeconfig
from harness.objects import TOKEN, inline, kubeconfig, numbered_token, secret_name, token_secret, write
from harness.pki import Authority
from harness.process import free_port

pytestmark = pytest.mark.xdist_group("webhook")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """East posts v1beta1 and caches nothing. West posts v1 and keeps Kubernetes' default cache of 2 minutes."""
    folder = tmp_path_factory.mktemp("fleet")
    ca, address = Authority(folder / "ca"), f"127.0.0.1:{free_port()}"
    with contextlib.ExitStack() as stack:
        etcd = stack.enter_context(Etcd(folder))

        def start(name, *flags):
            webhook = webhook_kubeconfig(folder / f"{name}.webhook", f"https://{address}", ca, name)
            return stack.enter_context(Cluster(folder / name, etcd, name, webhook, flags=flags))

        east = start("east")
        west = start("west", "--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=2m")
        yield SimpleNamespace(ca=ca, address=address, east=east.wait(), west=west.wait())


@pytest.fixture
def gate(fleet, serve):
    return serve("--kubeconfig", f"east={fleet.east.kubeconfig}", "--kubeconfig", f"west={fleet.west.kubeconfig}",
                 ca=fleet.ca, listen=fleet.address)


def test_a_kubeadm_token_gets_a_real_kubelet_its_certificate(fleet, gate):
    with fleet.east.sign_node_certificates():
        token = fleet.east.kubeadm("token", "create")
        gate.await_review(token, "east", "grant")
        certificate = fleet.east.join(token, node="worker-1")
    assert set(certificate.subject.rfc4514_string().split(",")) == {"CN=system:node:worker-1", "O=system:nodes"}
    request, = fleet.east.call("GET", "/apis/certificates.k8s.io/v1/certificatesigningrequests")["items"]
    assert request["spec"]["username"] == f"system:bootstrap:{token[:6]}"
    assert "system:bootstrappers:kubeadm:default-node-token" in request["spec"]["groups"]
    gate.until(lambda: gate.audit(tokenID=token[:6], answer="grant", caller="bootgate://clusters/east"))


def test_a_token_works_in_its_own_cluster_alone(fleet, gate):
    tokens = {"east": "twin00.eeeeeeeeeeeeeeee", "west": "twin00.wwwwwwwwwwwwwwww"}
    for name, token in tokens.items():
        getattr(fleet, name).create(token_secret(token))
        gate.await_review(token, name, "grant")
    assert fleet.east.whoami(tokens["east"]) == fleet.west.whoami(tokens["west"]) == "system:bootstrap:twin00"
    assert fleet.east.whoami(tokens["west"]) is None
    assert fleet.west.whoami(tokens["east"]) is None
    assert gate.client(fleet.ca.caller("east")).review(tokens["west"], "west").status == 403
    assert gate.client(fleet.ca.caller("west")).review(tokens["east"], "east").status == 403


def test_a_created_or_deleted_token_changes_the_answer_within_a_second(fleet, gate, record_property):
    delays = []
    for token in map(numbered_token, range(100, 110)):
        assert gate.review(token, "east").verdict == NOT_FOUND
        for change, wanted in [(lambda: fleet.east.create(token_secret(token)), "ok"),
                               (lambda: fleet.east.delete_token(token), "not-found")]:
            change()
            changed = time.monotonic()
            gate.await_review(token, "east", wanted)
            delays.append(time.monotonic() - changed)
    record_property("slowest_seconds", max(delays))
    assert max(delays) < 1


def test_a_secret_held_by_a_finalizer_is_refused_at_once(fleet, gate):
    token = numbered_token(200)
    fleet.east.create(token_secret(token, finalizers=["example.com/hold"]))
    gate.await_review(token, "east", "grant")
    fleet.east.delete_token(token)
    assert gate.await_review(token, "east", "skip", timeout=1).reason == "deleting"
    assert fleet.east.whoami(token) is None


def secret_reads(cluster):
    counters = re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", cluster.admin.get("/metrics").body.decode(), re.M)
    return sum(float(value) for labels, value in counters
               if re.search('resource="secrets".*verb="(GET|LIST)"', labels))


def test_a_missing_secret_is_a_skip_and_makes_no_api_call(fleet, gate):
    before = secret_reads(fleet.east)
    for token in map(numbered_token, range(300, 350)):
        assert gate.review(token, "east").verdict == NOT_FOUND
        assert fleet.east.whoami(token) is None
    assert secret_reads(fleet.east) == before > 0


def test_the_api_server_caches_a_skip(fleet, gate):
    """The control for the next test: west really has a cache that a wrong skip would poison."""
    token = numbered_token(400)
    assert fleet.west.whoami(token) is None
    fleet.west.create(token_secret(token))
    gate.await_review(token, "west", "grant")
    assert fleet.west.whoami(token) is None


@pytest.mark.parametrize("number, fault", enumerate(["unreachable", "forbidden", "syncing"], 500))
def test_the_api_server_does_not_cache_a_failure(fleet, serve, api, tmp_path, number, fault):
    token = numbered_token(number)
    fleet.west.create(token_secret(token))
    api.cluster("slow").inject(requests=lambda exchange: exchange.hang())
    path = write(tmp_path / "west.yaml", {
        "unreachable": kubeconfig(f"https://127.0.0.1:{free_port()}", fleet.west.ca.cert, {"token": "reader"}),
        "forbidden": fleet.west.config(inline(fleet.west.ca.client("nobody"))),
        "syncing": api.config("slow"),
    }[fault])
    gate = serve("--kubeconfig", f"west={path}", "--max-wait=0s", ca=fleet.ca, listen=fleet.address,
                 ready=fault != "syncing")

    reply = gate.review(token, "west")
    assert reply.verdict == SYNCING
    assert "west" in reply.json["status"]["error"]
    assert fault != "forbidden" or "403" in reply.json["status"]["error"]
    assert fleet.west.whoami(token) is None
    gate.until(lambda: gate.audit(answer="failure", caller="bootgate://clusters/west"))

    write(path, fleet.west.kubeconfig)
    gate.await_review(token, "west", "grant")
    assert fleet.west.whoami(token) == f"system:bootstrap:{token[:6]}"


def test_a_real_list_is_read_to_its_last_page(fleet, serve):
    tokens = [numbered_token(number) for number in range(1000, 2100)]
    for token in tokens:
        fleet.east.create(token_secret(token))
    gate = serve("--kubeconfig", fleet.east.kubeconfig)
    assert {gate.review(token).verdict for token in tokens[::50] + tokens[-1:]} == {GRANT}


def test_a_secret_of_another_type_or_namespace_is_not_a_token(fleet, gate):
    marker = numbered_token(600)
    fleet.east.create(token_secret(TOKEN, type="Opaque"))
    fleet.east.create(token_secret(TOKEN, namespace="default"))
    fleet.east.create(token_secret(marker))
    gate.await_review(marker, "east", "grant")
    assert gate.review(TOKEN, "east").verdict == NOT_FOUND
    fleet.east.delete(secret_name(TOKEN))
