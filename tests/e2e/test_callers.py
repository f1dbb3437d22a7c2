"""Mutual TLS: who may ask what."""
import time

import pytest

from harness.bootgate import Bootgate, command, tls_flags
from harness.client import GRANT, NOT_FOUND, Client
from harness.objects import OTHER, TOKEN, discovery_secret, timestamp, token_secret, write
from harness.pki import Authority, Pair

pytestmark = pytest.mark.xdist_group("callers")


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("callers")
    east, west = write(folder / "east.yaml", token_secret(TOKEN)), write(folder / "west.yaml", token_secret(OTHER))
    with Bootgate(folder, f"--tokens=east={east}", f"--tokens=west={west}", f"--tokens={west}",
                  f"--tokens=ns:a@b.c={east}", "--metrics-listen=127.0.0.1:0", ca=Authority(folder / "ca")) as started:
        yield started


@pytest.mark.parametrize("name", ["east", "ns:a@b.c"])
def test_a_cluster_may_ask_about_itself(gate, name):
    client = gate.client(gate.ca.caller(name))
    assert client.review(TOKEN, name).verdict == GRANT
    assert client.review(OTHER, name).verdict == NOT_FOUND
    assert client.get(f"/clusters/{name}/tokens").status == client.get(f"/clusters/{name}/tokens/abcdef").status == 200


def test_another_clusters_path_is_403_whether_or_not_it_exists(gate):
    client = gate.client(gate.ca.caller("east"))
    real, unreal = client.review(OTHER, "west"), client.review(OTHER, "nope")
    assert (real.status, real.json["kind"]) == (403, "Status")
    assert real.body.replace(b"west", b"nope") == unreal.body
    assert {client.review(OTHER, name).status for name in [None, "eas", "east2", "EAST"]} == {403}


@pytest.mark.parametrize("path", ["/clusters", "/metrics", "/clusters/west/tokens", "/clusters/west/tokens/ghijkl"])
def test_fleet_wide_routes_are_for_operators(gate, path):
    assert gate.client(gate.ca.caller("east")).get(path).status == 403
    assert gate.client().get(path).status == 401
    assert gate.get(path).status == 200


def test_the_short_route_belongs_to_the_cluster_named_default(gate):
    assert gate.client(gate.ca.caller("default")).review(OTHER).verdict == GRANT


@pytest.mark.parametrize("make", [
    pytest.param(lambda ca, _: None, id="none"),
    pytest.param(lambda _, stranger: stranger.operator(), id="another-ca"),
    pytest.param(lambda ca, _: ca.operator(lifetime=-60), id="expired"),
    pytest.param(lambda ca, _: ca.server(), id="serving-certificate"),
    pytest.param(lambda ca, _: ca.client("bootgate://operator"), id="name-in-subject"),
    pytest.param(lambda ca, _: ca.client(uris=["bootgate://operator/x"]), id="unknown-identity"),
    pytest.param(lambda ca, _: ca.client(uris=["bootgate://clusters/east\0x"]), id="nul-in-identity"),
    pytest.param(lambda ca, _: ca.client(uris=["bootgate://clusters/east", "bootgate://operator"]), id="two-names"),
])
def test_a_caller_without_a_valid_identity_gets_401_but_may_probe(gate, tmp_path, make):
    client = gate.client(make(gate.ca, Authority(tmp_path)))
    reply = client.review(TOKEN, "east")
    assert (reply.status, reply.json["kind"], reply.json["code"]) == (401, "Status", 401)
    assert "certificate" in reply.json["message"]
    assert client.get("/livez").status == client.get("/readyz").status == 200


@pytest.mark.parametrize("name", ["east%00x", "east%2F..%2Fwest", "east/../west", "west/../east",
                                  "east%2Fauthenticate%00"])
def test_an_escaped_path_does_not_pass_for_another(gate, name):
    client = gate.client(gate.ca.caller("east"))
    assert {client.review(token, name).status for token in (TOKEN, OTHER)} <= {400, 403, 404}


def test_the_metrics_port_serves_metrics_and_probes_alone(gate):
    client = Client(f"http://{gate.listening('metrics')}")
    assert [client.get(path).status for path in ["/metrics", "/livez", "/readyz"]] == [200] * 3
    assert {client.review(TOKEN, "east").status, client.get("/clusters").status,
            client.get("/clusters/east/tokens").status} == {404}


def test_a_certificate_from_before_a_discovered_cluster_may_review_but_not_read_the_inventory(api, ca, serve, tmp_path):
    api.cluster("blue", TOKEN)
    kubeconfig = discovery_secret("secrets", "ns", "blue", api.config("blue"))
    kubeconfig["metadata"]["creationTimestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 600))
    api.cluster("management").put(kubeconfig)
    gate = serve("--discover=secrets", "--discover-kubeconfig", write(tmp_path / "hub.yaml", api.config("management")),
                 ca=ca)
    gate.await_review(TOKEN, "ns:blue", "grant")
    earlier, current = (gate.client(ca.caller("ns:blue", age=600 + minutes * 60)) for minutes in (61, 59))
    assert earlier.review(TOKEN, "ns:blue").verdict == GRANT
    for path in ["/clusters/ns:blue/tokens", f"/clusters/ns:blue/tokens/{TOKEN[:6]}"]:
        refusal = earlier.get(path)
        assert refusal.status == 403 and refusal.json["message"].endswith("new certificate or use the operator's")
        assert current.get(path).status == gate.get(path).status == 200
    gate.await_event("caller-refused", caller="bootgate://clusters/ns:blue")


def test_inits_backdating_does_not_count_against_a_certificate(api, serve, tmp_path):
    """A tenant's certificate is made first, and its kubeconfig Secret some minutes later."""
    pki = tmp_path / "pki"
    assert command("init", pki, "--host=localhost", "--cluster=ns:soon", "--cluster=ns:late").returncode == 0
    for name, minutes in [("soon", 58), ("late", 62)]:
        api.cluster(name, TOKEN)
        kubeconfig = discovery_secret("secrets", "ns", name, api.config(name))
        kubeconfig["metadata"]["creationTimestamp"] = timestamp(minutes * 60)
        api.cluster("management").put(kubeconfig)
    gate = serve("--discover=secrets", "--discover-kubeconfig", write(tmp_path / "hub.yaml", api.config("management")),
                 *tls_flags(pki / "server.crt", pki / "server.key", pki / "ca.crt"), ready=False)
    gate.await_event("ready")
    for name, status in [("ns:soon", 200), ("ns:late", 403)]:
        pair = Pair(pki / f"clusters/{name}/client.crt", pki / f"clusters/{name}/client.key")
        client = Client(f"https://{gate.address}", pki / "ca.crt", pair)
        assert client.get(f"/clusters/{name}/tokens").status == status
