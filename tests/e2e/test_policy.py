"""--policy and --observe."""
import json

import pytest

from harness.bootgate import command
from harness.client import GRANT
from harness.metrics import samples
from harness.objects import MISSING, TOKEN, numbered_token, timestamp, token_secret, write

FROZEN = ("skip", "policy-frozen")


def test_every_rule_that_matches_a_cluster_applies_and_can_only_refuse(serve, tmp_path):
    group, soon = "system:bootstrappers:workers", {"expiration": timestamp(3600)}
    cases = {
        "ok": ({**soon, "auth-extra-groups": group}, timestamp(-60)),
        "policy-no-expiration": ({}, timestamp(-60)),
        "policy-max-age": (soon, None),
        "policy-group": ({**soon, "auth-extra-groups": f"{group},{group}2"}, timestamp(-60)),
        "expired": ({"expiration": timestamp(-60)}, timestamp(-7200)),
    }
    tokens = [numbered_token(number) for number in range(len(cases))]
    path = write(tmp_path / "tokens.yaml", *(token_secret(token, data, creationTimestamp=created)
                                             for token, (data, created) in zip(tokens, cases.values())))
    policy = write(tmp_path / "policy.yaml", {"rules": [
        {"clusters": ["prod:*"], "requireExpiration": True, "maxAge": "1h", "allowedGroups": [group]},
        {"clusters": ["nothing", "prod:e?st"], "frozen": True},
        {"clusters": ["*"], "frozen": False, "requireExpiration": False}]})
    gate = serve("--policy", policy, *(f"--tokens={name}={path}" for name in ["prod:west", "prod:east", "preprod:a"]))
    assert [gate.review(token, "prod:west").reason for token in tokens] == list(cases)
    assert gate.review(tokens[0], "prod:east").verdict == FROZEN
    assert gate.review(tokens[0][:-1] + "z", "prod:east").reason == "wrong-secret"
    assert [gate.review(token, "preprod:a").reason for token in tokens] == ["ok"] * 4 + ["expired"]


@pytest.mark.parametrize("rule, named", [
    ("{clusters: [a], frozn: true}", "frozn"), ("{clusters: [], frozen: true}", "clusters"),
    ("{frozen: true}", "clusters"), ("{clusters: [a], maxAge: 1d}", "maxAge"),
    ("{clusters: [a], frozen: maybe}", "frozen"), ("{clusters: [a], allowedGroups: a}", "allowedGroups")])
def test_a_bad_policy_stops_the_start(manifest, tmp_path, rule, named):
    path = write(tmp_path / "p.yaml", f"rules:\n  - {rule}\n")
    done = command("serve", "--listen", "127.0.0.1:0", "--tokens", manifest, "--policy", path, timeout=20)
    assert done.returncode == 1 and f"{path}:2" in done.stderr and named in done.stderr.replace(str(path), "")


def test_the_policy_is_followed_and_the_last_good_one_stays(serve, manifest, tmp_path):
    path = write(tmp_path / "policy.yaml", {"rules": []})
    gate = serve("--tokens", manifest, "--policy", path)
    assert gate.review(TOKEN).verdict == GRANT
    write(path, {"rules": [{"clusters": ["*"], "frozen": True}]})
    gate.await_review(TOKEN, None, "policy-frozen")

    write(path, {"rules": [], "rulez": []})
    assert "rulez" in gate.await_event("reload-failed", kind="policy")["message"]
    assert gate.review(TOKEN).verdict == FROZEN
    assert samples(gate, "bootgate_reload_failures_total", kind="policy") == [1]
    write(path, {"rules": []})
    gate.await_review(TOKEN, None, "grant")


def test_observe_judges_and_audits_as_usual_but_every_reply_is_a_skip(api, serve, manifest):
    api.cluster("sick").inject(lambda exchange: exchange.fail(503))
    gate = serve("--observe", "--tokens", manifest, "--kubeconfig", f"sick={api.kubeconfig('sick')}")
    replies = [gate.review(TOKEN), gate.review(MISSING), gate.review(TOKEN, "sick")]
    assert [reply.reason for reply in replies] == ["ok", "not-found", "cache-syncing"]
    assert [reply.json["status"] for reply in replies] == [{"authenticated": False}] * 3
    lines = gate.until(lambda: gate.audit()[2:] and gate.audit())
    assert [(line["answer"], line["observe"]) for line in lines] == [("grant", True), ("skip", True), ("failure", True)]
    preview = json.loads(command("tokens", "default", "--server", gate.url, "-o", "json").stdout)
    assert [item["answer"] for item in preview["items"]] == ["grant"]
    assert "observe" in command("explain", "default", "abcdef", "--server", gate.url).stdout
