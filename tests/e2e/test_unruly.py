"""Sources that are unruly without quite failing: none may stall, flood or outlast its bounds."""
import base64

import pytest

from harness.client import GRANT
from harness.objects import MISSING, TOKEN, b64, discovery_secret, token_secret, write
from harness.process import run
from harness.programs import program
from harness.wait import during


def der(tag, *parts):
    body = b"".join(parts)
    size = bytes([len(body)]) if len(body) < 128 else b"\x82" + len(body).to_bytes(2, "big")
    return bytes([tag]) + size + body


def sequence(*parts):
    return der(0x30, *parts)


def integer(value):
    return der(2, value.to_bytes(value.bit_length() // 8 + 1, "big"))


def oid(digits):
    return der(6, bytes.fromhex(digits))


def pem(label, body):
    return f"-----BEGIN {label}-----\n{base64.encodebytes(body).decode()}-----END {label}-----\n"


PBKDF2 = sequence(oid("2a864886f70d01050c"), sequence(der(4, bytes(8)), integer(2**31 - 1)))
PBES2 = sequence(oid("2a864886f70d01050d"), sequence(PBKDF2, sequence(oid("60864801650304012a"), der(4, bytes(16)))))
HUGE = 2**200_000 - 1
SLOW_KEYS = {
    "two thousand million rounds of PBKDF2": pem("ENCRYPTED PRIVATE KEY", sequence(PBES2, der(4, bytes(144)))),
    "a DSA key of 200,000 bits": pem("PRIVATE KEY", sequence(
        integer(0), sequence(oid("2a8648ce380401"), sequence(integer(HUGE), integer(2**255 + 1), integer(2))),
        der(4, integer(HUGE - 2)))),
}


@pytest.fixture
def discover(api, serve, tmp_path):
    """Serves one tenant whose kubeconfig has this user, and returns the server."""
    def start(user, **cluster):
        api.cluster("tenant", TOKEN)
        api.cluster("management").put(discovery_secret("secrets", "ns", "tenant", api.config("tenant", user, cluster)))
        path = write(tmp_path / "management.yaml", api.config("management"))
        return serve("--discover=secrets", "--discover-kubeconfig", path)
    return start


@pytest.mark.parametrize("key", SLOW_KEYS)
def test_a_key_that_would_take_hours_to_read_is_refused_unread(api, discover, key):
    gate = discover({"client-certificate-data": b64(api.ca.client().cert), "client-key-data": b64(SLOW_KEYS[key])})
    assert "RSA, EC or Ed25519" in gate.review(TOKEN, "ns:tenant").json["status"]["error"]


@pytest.mark.parametrize("algorithm, refusal", [("rsa:4096", None), ("ed25519", None), ("rsa:4104", "4,096 bits")])
def test_a_discovered_key_may_have_4096_bits(api, discover, tmp_path, algorithm, refusal):
    cert, key = tmp_path / "tenant.crt", tmp_path / "tenant.key"
    run(program("openssl"), "req", "-x509", "-CA", api.ca.cert, "-CAkey", api.ca.key, "-newkey", algorithm, "-nodes",
        "-subj", "/CN=reader", "-out", cert, "-keyout", key)
    api.cluster("tenant").users = {"reader"}
    reply = discover({"client-certificate-data": b64(cert), "client-key-data": b64(key)}).review(TOKEN, "ns:tenant")
    assert refusal in reply.json["status"]["error"] if refusal else reply.verdict == GRANT


@pytest.mark.parametrize("padding, answer", [(126 * 1024, "grant"), (128 * 1024, "failure")])
def test_a_discovered_kubeconfig_may_be_128_kib(discover, padding, answer):
    assert discover(None, note="x" * padding).review(TOKEN, "ns:tenant").answer == answer


def test_clusters_come_and_go_in_a_folder_that_is_never_still(api, serve):
    for name in ("gone", "busy", "new"):
        api.cluster(name, TOKEN)
    gone, busy = api.kubeconfig("gone"), api.kubeconfig("busy")
    gate = serve("--kubeconfig-dir", api.kubeconfigs)
    gone.unlink()
    api.kubeconfig("new")

    def keep_writing_until(probe, what):
        gate.until(lambda: api.kubeconfig("busy") and probe(), 20, what, 0.2)

    keep_writing_until(lambda: (gate.review(TOKEN, "gone").answer, gate.review(TOKEN, "new").answer) == (404, "grant"),
                       "the changes")
    keep_writing_until(lambda: gate.events("reload-failed", source=str(busy)), "word of the restless file")
    assert gate.review(TOKEN, "busy").verdict == GRANT


def test_a_watch_that_keeps_ending_after_one_event_is_a_break_and_no_hot_loop(api, serve):
    def end_at_once(exchange):
        if not exchange.is_watch:
            return NotImplemented
        exchange.begin()
        exchange.event("BOOKMARK", {"kind": "Secret", "apiVersion": "v1", "metadata": {"resourceVersion": "2"}})
        exchange.end()

    cluster = api.cluster("hasty", TOKEN)
    cluster.inject(requests=end_at_once)
    gate = serve("--kubeconfig", api.kubeconfig("hasty"))
    assert "keeps ending" in gate.await_event("cluster-state", state="interrupted")["message"]
    for _ in during(1):
        assert len(cluster.requests) < 20


def test_a_watch_cannot_flood_the_log(api, serve):
    cluster = api.cluster("noisy")
    gate = serve("--kubeconfig", api.kubeconfig("noisy"))
    cluster.put(*[token_secret("UPPERS.0123456789abcdef")] * 150, token_secret(TOKEN))
    gate.await_review(TOKEN, None, "grant")
    assert "no more are logged" in gate.await_event("bad-object", 100)["message"]
    assert len(gate.events("bad-object")) == 100


def test_a_list_item_with_no_name_is_logged_and_leaves_no_miss_final(api, serve):
    cluster = api.cluster("odd", TOKEN)

    def add_nameless(exchange):
        if exchange.is_watch:
            return NotImplemented
        page = cluster.page(exchange)
        exchange.reply(200, {**page, "items": [{}, *page["items"]]})

    cluster.inject(requests=add_nameless)
    gate = serve("--kubeconfig", api.kubeconfig("odd"))
    assert (gate.review(TOKEN).verdict, gate.review(MISSING).verdict) == (GRANT, ("failure", "internal"))
    assert "no name" in gate.await_event("bad-object")["message"]
