"""The join gate's routes, against a scripted cluster."""
import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.admission import admission_review, admit, serve_nodes
from harness.metrics import samples
from harness.objects import MISSING, OTHER, TOKEN, secret_name, timestamp, token_secret, write
from harness.wait import during


def outcome(reply):
    assert reply.status == 200, reply.body
    return reply.json["response"]["allowed"], reply.reason


def activity(gate, cluster="default"):
    return [(item["event"], item["id"], item["reason"], item.get("node"), item.get("dryRun"), item["count"])
            for item in gate.get(f"/clusters/{cluster}/activity").json["items"]]


def await_waiting(gate, count):
    gate.until(lambda: samples(gate, "bootgate_admissions_waiting") == [count], 10, f"{count} waiting CSRs")


@pytest.fixture
def tenant(api):
    """TOKEN is for any node. OTHER was made just now for `busy`, the one Node."""
    cluster = api.cluster("c", TOKEN)
    cluster.put(token_secret(OTHER, annotations={"bootgate/node-name": "busy"}, creationTimestamp=timestamp()))
    cluster.asked = serve_nodes(cluster, ["busy"])
    return cluster


@pytest.fixture
def start(api, tenant, serve):
    return lambda *flags, **options: serve("--kubeconfig", api.kubeconfig("c"), *flags, **options)


@pytest.fixture
def pool(stack):
    return stack.enter_context(ThreadPoolExecutor(8))


@pytest.fixture
def release(tenant):
    """Node reads get no answer until this is set."""
    event = threading.Event()
    serve_nodes(tenant, ["busy"], lambda _: event.wait(30) and NotImplemented)
    yield event
    event.set()


def test_each_decision_is_answered_and_recorded(start, tenant):
    gate = start()
    cases = [("new", TOKEN, "ok"), ("busy", TOKEN, "node-taken"), ("busy", OTHER, "ok"), ("new", OTHER, "node-name"),
             ("new", MISSING, "not-found"), ("../secrets\n", TOKEN, "bad-csr")]
    expected = []
    for node, token, reason in cases:
        reply = admit(gate.operator, node, token)
        assert outcome(reply) == (reason == "ok", reason)
        response = reply.json["response"]
        named = {} if reason == "bad-csr" else {"node": node}
        assert response["uid"] == admission_review(node)["request"]["uid"]
        assert response["auditAnnotations"] == {"reason": reason, "token-id": token[:6], **named}
        assert response.get("status", {}).get("code") == (None if reason == "ok" else 403)
        assert samples(gate, "bootgate_admissions_total", cluster="default", reason=reason, dry_run="false")[0] > 0
        expected.append((token[:6], reason, named.get("node")))
    assert tenant.asked == ["new", "busy", "busy"]
    assert activity(gate)[::-1] == [("admitted" if each[1] == "ok" else "denied", *each, None, 1) for each in expected]
    report = gate.get(f"/clusters/default/tokens/{OTHER[:6]}").json
    assert report["nodeName"] == "busy" and "lastGranted" not in report and "lastRefused" not in report
    assert report["lastGateDecision"].items() >= {"event": "denied", "reason": "node-name", "node": "new"}.items()
    assert sum(samples(gate, "bootgate_reviews_total")) == 0
    gate.finish()
    assert [(line["answer"], line["tokenID"], line["reason"], line.get("node")) for line in gate.audit()] == [
        ("admit" if each[1] == "ok" else "deny", *each) for each in expected]


def test_only_the_authenticated_user_creating_a_csr_is_judged(start, tenant):
    gate = start()
    assert outcome(admit(gate.operator, "busy", spec={"username": "admin"})) == (False, "node-taken")
    for request in [{"userInfo": {"username": "system:node:busy"}}, {"operation": "UPDATE"},
                    {"resource": {"group": "", "resource": "pods"}}]:
        reply = admit(gate.operator, "busy", **request)
        assert outcome(reply) == (True, "ok") and "auditAnnotations" not in reply.json["response"]
    for request in [{"userInfo": {}}, {"operation": "create"}, {"resource": None}, {"object": None}]:
        assert admit(gate.operator, "new", **request).status == 400
    assert outcome(admit(gate.operator, "new", userInfo={"username": "system:bootstrap:abcdefg"})) == (
        False, "not-bootstrap-token")
    assert tenant.asked == ["busy"] and sum(samples(gate, "bootgate_admissions_total")) == 2


def test_a_denial_tells_the_holder_no_more_than_it_needs(start, tenant, tmp_path):
    rule = {"clusters": ["*"], "nodeNames": ["private-*", "busy"], "requireNodeName": False,
            "refuseExistingNodes": True}
    gate = start("--policy", write(tmp_path / "policy.yaml", {"rules": [rule]}))

    def message(node, token=TOKEN):
        return admit(gate.operator, node, token).json["response"]["status"]["message"]

    assert "busy is taken" in message("busy") and "token new --node" in message("busy")
    assert "private" not in message("new") and "bootgate explain CLUSTER abcdef" in message("new")
    assert "busy" not in message("new", OTHER)
    serve_nodes(tenant, fault=lambda exchange: exchange.fail(403))
    assert "try again" in message("private-1") and "403" not in message("private-1")
    del rule["clusters"]
    assert gate.get("/clusters/default/activity").json["policy"]["rules"] == [rule]
    gate.finish()
    assert "403" in gate.audit(reason="node-unreadable")[0]["cause"]


def test_observing_admits_with_a_warning(start):
    gate = start("--observe")
    assert "warnings" not in admit(gate.operator, "new").json["response"]
    reply = admit(gate.operator, "busy")
    assert outcome(reply) == (True, "node-taken") and "status" not in reply.json["response"]
    assert "busy is taken" in reply.json["response"]["warnings"][0]
    gate.finish()
    assert gate.audit(answer="deny", node="busy", observe=True)


def test_callers_are_those_of_reviews_and_only_the_cluster_sets_last_admission(start, ca):
    gate = start(ca=ca)
    own, other = gate.client(ca.caller("default")), gate.client(ca.caller("other"))
    for client, status in [(gate.client(), 401), (other, 403)]:
        assert admit(client, "new").status == client.get("/clusters/default/gate").status == status
    assert admit(gate.operator, "new", cluster="nobody").status == gate.get("/clusters/nobody/gate").status == 404
    assert own.request("POST", "/admit", b" " * (2 * 2**20 + 1)).status == 413
    assert outcome(admit(gate.operator, "new")) == (True, "ok")
    assert outcome(admit(own, "new", "doctor", dryRun=True)) == (False, "not-found")
    assert "lastAdmission" not in own.get("/clusters/default/gate").json and len(activity(gate)) == 1
    assert outcome(admit(own, "new", cluster="default")) == (True, "ok")
    context = own.get("/clusters/default/tokens").json
    assert "lastAdmission" in context and "lastCall" not in context


def test_dry_runs_are_marked_and_a_flood_of_names_erases_only_its_own_kind(start):
    gate = start()
    admit(gate.operator, "busy")
    admit(gate.operator, "new")
    admit(gate.operator, "new", dryRun=True)
    admit(gate.operator, "busy", dryRun=True)
    assert gate.get("/clusters/default/tokens/abcdef").json["lastGateDecision"]["node"] == "new"
    for number in range(1030):
        admit(gate.operator, f"n{number}", OTHER)
    items = activity(gate)
    assert len(items) == 1024 + 4 and items[0] == ("denied", OTHER[:6], "node-name", "n1029", None, 1)
    assert items[1024:] == [("denied", "abcdef", "node-taken", "busy", True, 1),
                            ("admitted", "abcdef", "ok", "new", True, 1), ("admitted", "abcdef", "ok", "new", None, 1),
                            ("denied", "abcdef", "node-taken", "busy", None, 1)]
    assert samples(gate, "bootgate_admissions_total", reason="node-taken") == [1, 1]
    gate.finish()
    assert [line.get("dryRun") for line in gate.audit(tokenID="abcdef")] == [None, None, True, True]


def test_it_waits_for_the_cache_and_then_for_the_node(start, tenant, pool):
    tenant.inject(lambda exchange: exchange.fail(503))
    gate = start("--threads=1", "--max-wait=20s")
    replies = [pool.submit(admit, gate.operator, node) for node in ("new", "busy")]
    await_waiting(gate, 2)
    serve_nodes(tenant, ["busy"])
    assert [outcome(reply.result()) for reply in replies] == [(True, "ok"), (False, "node-taken")]
    await_waiting(gate, 0)
    gate.finish()
    assert [line["held"] for line in gate.audit()] == [True, True]


def test_a_cache_that_stays_down_denies_and_keeps_its_cause(start, tenant):
    tenant.inject(lambda exchange: exchange.fail(502))
    reply = admit(start("--max-wait=200ms").operator, "new")
    assert outcome(reply) == (False, "cache-syncing") and reply.json["response"]["status"]["code"] == 503
    assert "502" not in json.dumps(reply.json)


def test_a_token_deleted_while_its_node_is_read_is_denied(start, tenant, release, pool):
    gate = start("--threads=1")
    reply = pool.submit(admit, gate.operator, "new")
    await_waiting(gate, 1)
    tenant.delete(secret_name(TOKEN))
    gate.await_review(TOKEN, None, "not-found")
    release.set()
    assert outcome(reply.result()) == (False, "not-found")


def test_a_caller_denied_while_its_node_is_read_gets_no_answer(start, release, pool, ca, tmp_path):
    deny_list = write(tmp_path / "deny", "# nobody\n")
    gate = start("--deny-callers", deny_list, ca=ca)
    pair = ca.caller("default")
    client = gate.client(pair)
    replies = [pool.submit(client.get, "/clusters/default/gate"), pool.submit(admit, client, "new")]
    await_waiting(gate, 1)
    write(deny_list, pair.fingerprint().hex())
    gate.until(lambda: gate.client(pair).get("/clusters/default/tokens").status == 401, 10, "the denial")
    release.set()
    assert [reply.result().status for reply in replies] == [401, 401]
    await_waiting(gate, 0)


def test_a_silent_api_server_is_a_denial_within_the_webhooks_timeout(start, release):
    gate = start()
    asked = time.monotonic()
    assert outcome(admit(gate.operator, "new")) == (False, "node-unreadable")
    # The cache may take the other 5 s.
    assert time.monotonic() - asked < 5


@pytest.mark.parametrize("build", ["asan", "tsan"])
def test_shutdown_answers_what_waits(start, release, pool, build):
    gate = start("--shutdown-delay=0s", build=build)
    check = pool.submit(gate.get, "/clusters/default/gate")
    reply = pool.submit(admit, gate.operator, "new")
    await_waiting(gate, 1)
    for _ in during(0.2):
        assert not check.done()
    gate.send(signal.SIGTERM)
    assert outcome(reply.result()) == (False, "node-unreadable")
    assert check.result().json["nodesReadable"] is False


def test_the_gate_check_says_whether_nodes_can_be_read(start, tenant):
    gate = start()
    check = gate.get("/clusters/default/gate").json
    assert check["nodesReadable"] is True and check["state"] == "live" and "cause" not in check
    serve_nodes(tenant, fault=lambda exchange: exchange.fail(403))
    check = gate.get("/clusters/default/gate").json
    assert check["nodesReadable"] is False and "403" in check["cause"]


def test_a_cluster_of_manifests_has_no_nodes_to_read(serve, manifest):
    gate = serve("--tokens", manifest)
    assert outcome(admit(gate.operator, "new")) == (True, "ok")
    assert gate.get("/clusters/default/gate").json.items() >= {"nodesReadable": False, "noAPIServer": True}.items()


def test_a_token_given_as_the_nodes_name_is_not_shown_in_the_cause_of_a_failed_read(start, tenant):
    serve_nodes(tenant, fault=lambda exchange: exchange.fail(500))
    gate = start()
    shown = admit(gate.operator, TOKEN).body.decode()
    for path in ("activity", "tokens"):
        shown += gate.get(f"/clusters/default/{path}").body.decode()
    gate.finish()
    assert gate.audit()[0]["node"].startswith("abcdef.")
    assert TOKEN[7:] not in shown + gate.stdout() + gate.stderr()


def test_many_callers_at_once_each_get_their_own_answer(start, tenant, pool):
    gate = start("--threads=4", build="tsan")

    def ask(number):
        node = "busy" if number % 2 else f"n{number}"
        if number % 20 == 0:
            assert gate.get("/clusters/default/gate").json["nodesReadable"] and samples(gate, "bootgate_tokens")
            assert gate.get("/clusters/default/activity").status == 200
        response = admit(gate.operator, node, uid=str(number)).json["response"]
        return response["uid"], response["auditAnnotations"]["node"] == node, response["allowed"]

    assert list(pool.map(ask, range(200))) == [(str(number), True, number % 2 == 0) for number in range(200)]
    assert samples(gate, "bootgate_admissions_total") == [100, 100]
