"""Every reason, in the header, the audit line, the metrics and the inventory."""
import re

import pytest

from harness.bootgate import Bootgate
from harness.exchange import Exchange
from harness.metrics import samples
from harness.objects import MISSING, TOKEN, numbered_token, timestamp, token_secret, write
from harness.pki import Authority
from harness.programs import REPO
from harness.scripted import ScriptedApi

pytestmark = pytest.mark.xdist_group("reasons")

# No TokenReview ends with one of these.
GATE_ONLY = {"bad-csr", "node-name", "policy-node-name", "node-taken", "node-unreadable"}
ANSWERS = {reason: answer for reasons, answer
           in re.findall(r"^\| (`.*`) \| (grant|skip|failure) \|", (REPO / "docs/reference.md").read_text(), re.M)
           for reason in re.findall(r"[a-z-]+", reasons) if reason not in GATE_ONLY}

# Each reason has a cluster of the same name. These come from a file that holds this Secret.
SECRETS = {
    "ok": token_secret(TOKEN),
    "not-bootstrap-token": token_secret(TOKEN),
    "not-found": token_secret(numbered_token(1)),
    "deleting": token_secret(TOKEN, deletionTimestamp=timestamp()),
    "wrong-type": token_secret(TOKEN, type="Opaque"),
    "wrong-secret": token_secret(TOKEN, {"token-secret": "0" * 16}),
    "wrong-id": token_secret(TOKEN, {"token-id": "zzzzzz"}),
    "expired": token_secret(TOKEN, {"expiration": timestamp(-60)}),
    "bad-expiration": token_secret(TOKEN, {"expiration": "24h"}),
    "no-auth-usage": token_secret(TOKEN, {"usage-bootstrap-authentication": None}),
    "bad-groups": token_secret(TOKEN, {"auth-extra-groups": "system:masters"}),
    "policy-frozen": token_secret(TOKEN),
    "policy-max-age": token_secret(TOKEN, creationTimestamp=timestamp(-7200)),
    "policy-no-expiration": token_secret(TOKEN),
    "policy-group": token_secret(TOKEN, {"auth-extra-groups": "system:bootstrappers:a"}),
    "internal": {**token_secret(TOKEN), "data": {"token-id": "!"}},
}
POLICY = {"policy-frozen": {"frozen": True}, "policy-max-age": {"maxAge": "1h"},
          "policy-no-expiration": {"requireExpiration": True}, "policy-group": {"allowedGroups": []}}


def refuse(exchange):
    exchange.fail(403)


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reasons")
    flags = [f"--tokens={name}={write(folder / f'{name}.yaml', secret)}" for name, secret in SECRETS.items()]
    policy = write(folder / "policy.yaml", {"rules": [{"clusters": [name], **rule} for name, rule in POLICY.items()]})
    with ScriptedApi(folder / "api") as api:
        api.cluster("cache-syncing").inject(refuse)
        api.cluster("cache-stale")
        # Its lists keep it in contact, though its backoff may outlast the bound now and then.
        api.cluster("cache-interrupted").inject(lambda each: refuse(each) if each.is_watch else NotImplemented)
        for name in api.clusters:
            api.kubeconfig(name)
        with Bootgate(folder, *flags, "--kubeconfig-dir", api.kubeconfigs, "--policy", policy, "--max-staleness=4s",
                      "--max-wait=0s", ca=Authority(folder / "ca")) as started:
            api.cluster("cache-stale").inject(refuse, Exchange.reset)
            yield started


def test_the_reference_has_all_19_reasons():
    assert len(ANSWERS) == 19


@pytest.mark.parametrize("reason", sorted(ANSWERS))
def test_a_reason_appears_in_the_header_the_audit_line_and_the_metrics(gate, reason):
    answer, caller = ANSWERS[reason], gate.client(gate.ca.caller(reason))
    if reason.startswith("cache-"):
        def just_so():
            entry = gate.clusters()[reason]
            fresh = reason != "cache-interrupted" or entry["contactAgeSeconds"] < 2
            return f"cache-{entry['state']}" == reason and fresh
        gate.until(just_so, 30, reason)

    assert caller.review("a.b.c" if reason == "not-bootstrap-token" else TOKEN, reason).verdict == (answer, reason)
    assert samples(gate, "bootgate_reviews_total", cluster=reason, answer=answer, reason=reason) == [1]
    if reason == "not-bootstrap-token":
        caller.review(MISSING, reason)
        assert [line["tokenID"] for line in gate.until(lambda: gate.audit(cluster=reason))] == [MISSING[:6]]
        return

    line, = gate.until(lambda: gate.audit(cluster=reason))
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", line.pop("time"))
    entry = caller.get(f"/clusters/{reason}/tokens/{TOKEN[:6]}").json
    assert line == {"cluster": reason, "tokenID": TOKEN[:6], "answer": answer, "reason": reason,
                    "caller": f"bootgate://clusters/{reason}", "replica": entry["replica"],
                    "peer": "{}:{}".format(*caller.connection.sock.getsockname())}
    assert "lastGranted" in entry if reason == "ok" else entry["lastRefused"]["reason"] == reason
    # The inventory speaks of a caller who has the right secret.
    assert entry["reason"] == ("ok" if reason == "wrong-secret" else reason)
