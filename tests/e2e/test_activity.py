"""What the server tells of a failed join: activity, deleted tokens, secret checks, policy, and unknown names."""
import hashlib
import json

import pytest

from harness.metrics import samples
from harness.objects import (MISSING, OTHER, TOKEN, b64, discovery_secret, numbered_token, secret, secret_name,
                             timestamp, token_secret, write)

SECRET = TOKEN[7:]
WRONG = TOKEN[:-1] + "0"
GROUP = "system:bootstrappers:workers"


def activity(gate, cluster="default"):
    items = gate.get(f"/clusters/{cluster}/activity").json["items"]
    return [(item["event"], item["id"], item["reason"], item["count"]) for item in items]


def check(client, token, cluster="default"):
    return client.request("POST", f"/clusters/{cluster}/tokens/{token[:6]}/check", {"secret": token[7:]})


def failing(gate):
    return {(item["kind"], item["source"]) for item in gate.get("/clusters").json["reloadFailures"]}


def test_activity_is_grouped_counted_and_newest_first(serve, manifest):
    gate = serve("--tokens", manifest)
    assert activity(gate) == []
    for token in [MISSING, TOKEN, WRONG, TOKEN, MISSING, MISSING]:
        gate.review(token)
    assert activity(gate) == [("refused", "absent", "not-found", 3), ("granted", "abcdef", "ok", 2),
                              ("refused", "abcdef", "wrong-secret", 1)]
    reply = gate.get("/clusters/default/activity").json
    assert reply["since"] <= reply["items"][0]["time"] == reply["lastReview"]
    assert (reply["cluster"], reply["state"], reply["observe"]) == ("default", "live", False)


def test_a_malformed_attempt_is_recorded_only_for_an_id_that_the_cluster_holds(serve, manifest):
    gate = serve("--tokens", manifest)
    ours = [TOKEN.upper(), TOKEN[:7] + SECRET.upper(), TOKEN[:-1], TOKEN + "0", f" {TOKEN}\n", f'"{TOKEN}"',
            f"K10{'c0' * 32}::{TOKEN}"]
    foreign = [OTHER.upper(), OTHER[:-1], "abcdefgh.ijkl.mnop", "abcdef-0123456789", ""]
    assert {gate.review(token).verdict for token in ours + foreign} == {("skip", "not-bootstrap-token")}
    assert activity(gate) == [("refused", "abcdef", "not-bootstrap-token", len(ours))]
    assert gate.get("/clusters/default/tokens/abcdef").json["lastRefused"]["reason"] == "not-bootstrap-token"
    assert "lastRefused" not in gate.get(f"/clusters/default/tokens/{OTHER[:6]}").json
    gate.finish()
    assert gate.audit() == [] and OTHER[:6] not in gate.stderr().lower()


def test_a_flood_of_malformed_attempts_erases_only_its_own_kind(api, serve):
    tokens = [numbered_token(number) for number in range(1100)]
    api.cluster("c", TOKEN, *tokens)
    gate = serve("--kubeconfig", api.kubeconfig("c"))
    for token in [TOKEN, WRONG, MISSING, *(token[:-1] for token in tokens)]:
        gate.review(token)
    reasons = [reason for _, _, reason, _ in activity(gate)]
    assert reasons == ["not-bootstrap-token"] * 1024 + ["not-found", "wrong-secret", "ok"]


@pytest.mark.parametrize("expiration, reason, findings", [
    ("2017-03-10T03:22:11Z", "expired", ["expired-when-made", "expired"]),
    ("tomorrow", "bad-expiration", ["bad-expiration"]),
    ("2099-01-01T00:00:00Z", "ok", [])])
def test_a_deleted_token_keeps_what_explains_it(api, serve, expiration, reason, findings):
    cluster, created = api.cluster("c"), timestamp(-60)
    cluster.put(token_secret(TOKEN, {"expiration": expiration, "auth-extra-groups": GROUP, "description": "rack 7"},
                             creationTimestamp=created))
    gate = serve("--kubeconfig", api.kubeconfig("c"))
    cluster.delete(secret_name(TOKEN))
    gate.until(lambda: activity(gate), 10, "the deletion")
    gate.review(TOKEN[:-1])
    assert activity(gate) == [("refused", "abcdef", "not-bootstrap-token", 1), ("deleted", "abcdef", reason, 1)]
    report = gate.get("/clusters/default/tokens/abcdef").json
    assert [finding["code"] for finding in report["findings"]] == findings
    assert (report["reason"], report["created"], report["description"]) == ("not-found", created, "rack 7")
    assert GROUP in report["groups"] and "deleted" in report
    assert "secretMatches" not in check(gate.operator, TOKEN).json


def test_only_the_clusters_own_review_is_a_call_and_doctors_probe_is_neither(ca, serve, manifest):
    gate = serve("--tokens", manifest, ca=ca)
    own = gate.client(ca.caller("default"))

    def seen():
        keys = [{"lastReview", "lastCall"} & own.get(f"/clusters/default/{path}").json.keys()
                for path in ["activity", "tokens", "tokens/abcdef"]]
        assert keys[0] == keys[1] == keys[2]
        return keys[0]

    own.review("doctor.0123456789abcdef")
    assert seen() == set() and activity(gate) == []
    gate.review("a.jwt.perhaps")
    assert seen() == {"lastReview"}
    own.review("a.jwt.perhaps")
    assert seen() == {"lastReview", "lastCall"}


def test_a_secret_is_checked_without_counting_as_a_join(ca, serve, manifest):
    gate = serve("--tokens", manifest, ca=ca)
    own = gate.client(ca.caller("default"))
    right, wrong, unknown = (check(own, token).json for token in [TOKEN, WRONG, MISSING])
    assert (right["secretMatches"], wrong["secretMatches"], "secretMatches" in unknown) == (True, False, False)
    assert (right["id"], right["reason"], right["state"]) == ("abcdef", "ok", "live")
    for body in [{"secret": SECRET.upper()}, {"secret": TOKEN}, {"secret": 1}, {}, SECRET.encode()]:
        reply = own.request("POST", "/clusters/default/tokens/abcdef/check", body)
        assert reply.status == 400 and SECRET not in reply.body.decode().lower()
    for pair, status in [(ca.caller("east"), 403), (None, 401)]:
        assert check(gate.client(pair), TOKEN).status == status
        assert gate.client(pair).get("/clusters/default/activity").status == status
    assert {check(gate.operator, WRONG).status for _ in range(100)} == {200}

    assert activity(gate) == [] and "lastReview" not in right
    assert sum(samples(gate, "bootgate_reviews_total")) == 0
    gate.finish()
    events = gate.events("secret-checked", caller="bootgate://clusters/default")
    assert [event["tokenID"] for event in events] == ["abcdef", "abcdef", "absent"]
    assert 10 <= len(gate.events("secret-checked", caller="bootgate://operator")) < 100
    assert gate.audit() == [] and SECRET not in gate.stderr()


def test_a_cache_that_is_behind_never_calls_a_secret_wrong(api, serve):
    cluster = api.cluster("c", TOKEN)
    gate = serve("--kubeconfig", api.kubeconfig("c"), "--max-wait=0s")
    cluster.inject(lambda exchange: exchange.fail(503), lambda exchange: exchange.reset())
    gate.await_review(MISSING, None, "failure")
    assert "secretMatches" not in check(gate.operator, WRONG).json


def test_the_policy_in_force_is_shown_and_a_failed_reload_until_it_is_mended(ca, serve, manifest, tmp_path):
    policy = write(tmp_path / "policy.yaml", "rules:\n"
                   "- clusters: ['prod:*', west]\n  maxAge: 48h\n  allowedGroups: []\n"
                   "- clusters: [prd, 'prd:*']\n  frozen: true\n"
                   "- clusters: ['*']\n  requireExpiration: true\n")
    sha256 = hashlib.sha256(policy.read_bytes()).hexdigest()
    gate = serve("--observe", "--policy", policy, f"--tokens=prod:east={manifest}", ca=ca)
    fleet = gate.get("/clusters").json
    assert (fleet["observe"], fleet["reloadFailures"]) == (True, [])
    assert fleet["policy"] == {"sha256": sha256, "rules": 3,
                               "unmatchedRules": [{"line": 5, "clusters": ["prd", "prd:*"]}]}

    write(policy, "rules: [{clusters: [a], frozn: true}]")
    gate.await_event("reload-failed")
    [failure] = gate.get("/clusters/prod:east/activity").json["reloadFailures"]
    assert "frozn" in failure["message"] and failing(gate) == {("policy", str(policy))}
    tenants_view = gate.client(ca.caller("prod:east")).get("/clusters/prod:east/tokens").json
    assert "reloadFailures" not in tenants_view
    assert tenants_view["policy"] == {"sha256": sha256, "rules": [{"maxAge": "48h", "allowedGroups": []},
                                                                  {"requireExpiration": True}]}

    write(policy, "rules: []")
    gate.await_event("reloaded")
    assert failing(gate) == set() and gate.get("/clusters").json["policy"]["rules"] == 0


def test_many_failing_files_of_one_kind_hide_no_other(serve, tmp_path):
    for number in range(40):
        write(tmp_path / "fleet" / f"c{number}.yaml", "{")
    policy = write(tmp_path / "policy.yaml", "rules: []")
    gate = serve("--kubeconfig-dir", tmp_path / "fleet", "--policy", policy)
    write(policy, "{")
    gate.await_event("reload-failed", 41)
    assert sorted(kind for kind, _ in failing(gate)) == ["kubeconfig"] * 32 + ["policy"]


def test_only_an_operator_is_told_the_near_names(ca, serve, manifest):
    gate = serve(*(f"--tokens={name}={manifest}" for name in ["prod:east", "staging"]), ca=ca)
    for asked in ["east", "PROD:East", "dev:east", "prod:eats", "prod:eas", "prod:easst", "prod-east", "eest"]:
        reply = gate.get(f"/clusters/{asked}/activity")
        assert reply.status == 404 and "near names: prod:east;" in reply.json["message"], asked
    assert "near" not in gate.get("/clusters/north/tokens").json["message"]
    reply = gate.client(ca.caller("east")).get("/clusters/east/tokens")
    assert reply.status == 404 and b"prod" not in reply.body


@pytest.mark.parametrize("name", ["eu-cluster.productionpayments", "prod01.kubernetesprod01"])
def test_a_known_clusters_name_is_never_hidden(api, ca, serve, tmp_path, name):
    api.cluster("c").inject(lambda exchange: exchange.fail(403))
    path = write(tmp_path / "fleet" / f"{name}.yaml", api.config("c"))
    gate = serve("--kubeconfig-dir", path.parent, "--max-wait=0s", ca=ca)
    write(path, "{")
    gate.await_event("reload-failed", source=str(path))
    for reply in [gate.review(TOKEN, name), gate.client(ca.caller(name)).review(TOKEN, "other"),
                  gate.get("/clusters"), gate.get(f"/clusters/{name}/activity")]:
        assert name in json.dumps(reply.json) and b"hidden" not in reply.body
    for unknown in [TOKEN, f"x{name}"]:
        assert f'"{unknown.split(".")[0]}.[hidden]"' in gate.get(f"/clusters/{unknown}/tokens").json["message"]
    gate.finish()
    assert "hidden" not in gate.stderr() + gate.stdout()


def discover(api, serve, tmp_path, preset, *flags):
    path = write(tmp_path / "management.yaml", api.config("management"))
    return serve("--discover", preset, "--discover-kubeconfig", path, *flags)


def test_a_404_says_what_discovery_wants_and_a_near_miss_is_logged(api, serve, tmp_path):
    management, label = api.cluster("management"), {"cluster.x-k8s.io/cluster-name": "blue"}
    management.put(*(secret(name, {"value": "x"}, "ns", labels=label)
                     for name in ["kubeconfig-blue", "blue-ca", "blue-user-kubeconfig"]))
    gate = discover(api, serve, tmp_path, "cluster-api")
    for reply in [gate.review(TOKEN, "ns:blue"), gate.get("/clusters/ns:blue/activity")]:
        assert reply.status == 404
        assert reply.json["message"].endswith("in the namespace ns a Secret named blue-kubeconfig, with the label "
                                              "cluster.x-k8s.io/cluster-name=blue and the key value")
    miss = gate.await_event("bad-object")
    assert (miss["namespace"], miss["name"]) == ("ns", "kubeconfig-blue") and "blue-kubeconfig" in miss["message"]

    management.put(*(secret(f"kubeconfig-blue-{number}", {}, "ns", labels=label) for number in range(150)))
    api.cluster("blue", TOKEN)
    management.put(discovery_secret("cluster-api", "ns", "blue", api.config("blue")))
    gate.await_review(TOKEN, "ns:blue", "grant")
    gate.finish()
    names = [event["name"] for event in gate.events("bad-object")]
    assert names == ["kubeconfig-blue", *(f"kubeconfig-blue-{number}" for number in range(99))]


@pytest.mark.parametrize("ending", ["mended", "deleted"])
def test_a_bad_discovered_kubeconfig_names_its_secret_until_it_is_mended_or_deleted(api, serve, tmp_path, ending):
    management = api.cluster("management")
    api.cluster("blue", TOKEN)
    good = discovery_secret("cluster-api", "ns", "blue", api.config("blue"))
    management.put({**good, "data": {"value": b64("{")}})
    gate = discover(api, serve, tmp_path, "cluster-api")
    event = gate.await_event("reload-failed")
    assert (event["namespace"], event["name"], event["kind"]) == ("ns", "blue-kubeconfig", "kubeconfig")
    assert event["message"].startswith("Secret ns/blue-kubeconfig, for --discover cluster-api: ")
    assert failing(gate) == {("kubeconfig", "ns:blue")}
    if ending == "mended":
        management.put(good)
    else:
        management.delete("blue-kubeconfig", "ns")
    gate.until(lambda: not failing(gate), 10, "the failure to end")


@pytest.mark.parametrize("flag, name", [("--kubeconfig-dir", "east.yaml"), ("--kubeconfig-dir", "no name.yaml"),
                                        ("--tokens", "east.yaml")])
def test_a_failure_ends_when_its_file_has_gone(serve, tmp_path, flag, name):
    (tmp_path / "folder").mkdir()
    gate = serve(flag, tmp_path / "folder")
    path = write(tmp_path / "folder" / name, "{")
    gate.until(lambda: failing(gate), 10, "the failure")
    path.unlink()
    gate.until(lambda: not failing(gate), 10, "the failure to end")


def test_a_failure_ends_when_its_folder_is_back_unchanged(serve, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    gate = serve("--kubeconfig-dir", folder)
    folder.rmdir()
    gate.until(lambda: failing(gate), 10, "the failure")
    folder.mkdir()
    gate.until(lambda: not failing(gate), 10, "the failure to end")
