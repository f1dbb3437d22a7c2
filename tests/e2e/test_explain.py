"""The inventory routes, and the commands `status`, `tokens` and `explain`."""
import hashlib
import json
import re
import time

import pytest

from harness.admission import admit
from harness.bootgate import command, tls_flags
from harness.client import GRANT
from harness.metrics import samples
from harness.objects import MISSING, OTHER, TOKEN, numbered_token, secret_name, timestamp, token_secret, write
from harness.process import free_port
from harness.programs import REPO
from harness.wait import during

GROUP = "system:bootstrappers:workers"


def ask(gate, *args):
    """A command's output, with its lines unwrapped."""
    done = command(*args, "--server", gate.url)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def causes(gate, *args, cluster="default"):
    """What `explain CLUSTER` finds, by name, in its order."""
    return {cause["cause"]: cause for cause in json.loads(ask(gate, "explain", cluster, "-o", "json", *args))["causes"]}


def test_explain_follows_a_token_from_unseen_to_granted_to_refused(serve, tmp_path):
    path = write(tmp_path / "t.yaml", token_secret(TOKEN, {"expiration": "2099-01-01T00:00:00Z",
                                                           "auth-extra-groups": GROUP, "description": "rack 7"}))
    gate = serve("--tokens", path)
    entry = gate.get("/clusters/default/tokens/abcdef").json
    unseen = ask(gate, "explain", "default", "abcdef")
    for words in [GROUP, "2099-01-01", "rack 7", "kubeadm join", entry["replica"], entry["since"][:10]]:
        assert words in unseen

    gate.review(TOKEN)
    granted = ask(gate, "explain", "default", "abcdef")
    assert "RBAC" in granted and "CSR" in granted

    gate.review(TOKEN[:-1] + "0")
    assert "wrong-secret" in ask(gate, "explain", "default", "abcdef")
    entry = gate.get("/clusters/default/tokens/abcdef").json
    assert (entry["reason"], entry["lastRefused"]["reason"]) == ("ok", "wrong-secret")
    assert entry["since"][:19] <= entry["lastGranted"][:19] <= entry["lastRefused"]["time"][:19]


def test_a_token_is_refused_from_the_instant_it_expires_and_explained_after_it_is_cleaned_away(api, serve):
    cluster = api.cluster("c")
    gate = serve("--kubeconfig", api.kubeconfig("c"))
    expires = int(time.time()) + 3
    expiration = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires))
    cluster.put(token_secret(TOKEN, {"expiration": expiration}))
    gate.await_review(TOKEN, None, "grant")
    for _ in during(3.2):
        sent, reason = time.time(), gate.review(TOKEN).reason
        assert (reason == "ok" and sent < expires) or (reason == "expired" and time.time() >= expires)

    cluster.delete(secret_name(TOKEN))
    gate.await_review(TOKEN, None, "not-found")
    entry = gate.get("/clusters/default/tokens/abcdef").json
    assert (entry["reason"], entry["expires"]) == ("not-found", expiration)
    explained = ask(gate, "explain", "default", "abcdef")
    assert expiration in explained and entry["deleted"] in explained and "deleted" in explained.lower()


def test_a_deletion_found_by_a_relist_is_remembered(api, serve):
    cluster = api.cluster("c", TOKEN)
    gate = serve("--kubeconfig", api.kubeconfig("c"), "--max-wait=0s")
    cluster.inject(lambda exchange: exchange.fail(503), lambda exchange: exchange.reset())
    gate.await_review(MISSING, None, "failure")
    cluster.delete(secret_name(TOKEN))
    cluster.heal()
    gate.await_review(TOKEN, None, "not-found")
    assert "deleted" in gate.get("/clusters/default/tokens/abcdef").json


def test_the_memory_of_deleted_tokens_is_bounded(api, serve):
    tokens = [numbered_token(number) for number in range(1100)]
    cluster = api.cluster("c", *tokens)
    gate = serve("--kubeconfig", api.kubeconfig("c"))
    for token in tokens:
        cluster.delete(secret_name(token))
    gate.await_review(tokens[-1], None, "not-found")
    remembered = ["deleted" in gate.get(f"/clusters/default/tokens/{token[:6]}").json for token in tokens]
    assert remembered == [False] * 76 + [True] * 1024
    deleted = causes(gate)["deleted"]
    assert (deleted["tokens"], len(deleted["ids"])) == (1024, 5)


def test_explain_merges_what_each_replica_remembers(serve, manifest):
    first, second = serve("--tokens", manifest), serve("--tokens", manifest)
    first.review(TOKEN)
    second.review(TOKEN[:-1] + "0")
    merged = ask(first, "explain", "default", "abcdef", "--server", second.url)
    assert first.get("/clusters/default/tokens/abcdef").json["lastGranted"] in merged and "wrong-secret" in merged


def test_explain_says_why_a_sick_cache_cannot_tell(api, serve):
    api.cluster("c").inject(lambda exchange: exchange.fail(403))
    gate = serve("--kubeconfig", f"east={api.kubeconfig('c')}")
    for args in [["explain", "east", "abcdef"], ["explain", "east"], ["status"]]:
        output = command(*args, "--server", gate.url).stdout
        assert "syncing" in output and "403" in output
    assert list(causes(gate, cluster="east")) == ["cache-not-live", "never-called"]


def test_6000_leftover_tokens_are_served_counted_and_listed_in_pages(api, serve):
    tokens = [numbered_token(number) for number in range(6000)]
    api.cluster("c").put(*(token_secret(token, {"expiration": timestamp(3600) if number % 3 else None})
                           for number, token in enumerate(tokens)))
    gate = serve("--kubeconfig", api.kubeconfig("c"))
    assert {gate.await_review(token, None, "grant").verdict for token in tokens[::100]} == {GRANT}
    entry = gate.clusters()["default"]
    assert (entry["tokens"], entry["neverExpiring"]) == (6000, 2000)
    assert samples(gate, "bootgate_tokens") + samples(gate, "bootgate_tokens_never_expiring") == [6000, 2000]

    assert len(gate.get("/clusters/default/tokens").json["items"]) == 1000
    page = gate.get("/clusters/default/tokens?limit=2").json
    following = gate.get(f"/clusters/default/tokens?limit=2&continue={page['continue']}").json
    ids = [token[:6] for token in tokens]
    assert [item["id"] for item in page["items"] + following["items"]] == ids[:4]
    assert [item["id"] for item in json.loads(ask(gate, "tokens", "default", "-o", "json"))["items"]] == ids
    assert "only the first 1000 were checked" in ask(gate, "explain", "default")


@pytest.mark.parametrize("form", ["folder", "flags"])
def test_commands_take_the_init_folder_or_certificate_flags(serve, manifest, tmp_path, form):
    pki = tmp_path / "pki"
    assert command("init", pki, "--host", "127.0.0.1").returncode == 0
    gate = serve(f"--tokens=east={manifest}", *tls_flags(pki / "server.crt", pki / "server.key", pki / "ca.crt"),
                 ready=False)
    flags = ["--server", f"https://{gate.address}", *(["--dir", pki] if form == "folder" else [
        "--ca-file", pki / "ca.crt", "--cert-file", pki / "operator.crt", "--key-file", pki / "operator.key"])]
    assert any(line.split()[:2] == ["east", "live"] for line in command("status", *flags).stdout.splitlines())
    assert any(line.startswith("abcdef") for line in command("tokens", "east", *flags).stdout.splitlines())
    assert json.loads(command("status", "-o", "json", *flags).stdout)["items"][0]["tokens"] == 1
    assert json.loads(command("explain", "east", "abcdef", "-o", "json", *flags).stdout)["reason"] == "ok"


def test_a_command_that_gets_no_answer_exits_1_and_says_why(serve, manifest):
    dead = f"127.0.0.1:{free_port()}"
    done = command("status", "--server", f"http://{dead}")
    assert done.returncode == 1 and dead in done.stderr
    done = command("tokens", "nope", "--server", serve("--tokens", manifest).url)
    assert done.returncode == 1 and "nope" in done.stderr


def test_an_unknown_id_is_explained_as_not_found(serve, manifest):
    gate = serve("--tokens", manifest)
    reply = gate.get(f"/clusters/default/tokens/{OTHER[:6]}")
    assert (reply.status, reply.json["reason"]) == (200, "not-found")
    assert "not-found" in ask(gate, "explain", "default", OTHER[:6])


def test_explain_names_what_fails_a_join_before_any_review(serve, tmp_path):
    secrets = [token_secret("lapsed.0123456789abcdef", {"expiration": timestamp(-60)}),
               token_secret("nosign.0123456789abcdef", {"usage-bootstrap-signing": None}),
               token_secret("upload.0123456789abcdef", {"usage-bootstrap-signing": None,
                                                        "usage-bootstrap-authentication": None})]
    gate = serve("--tokens", write(tmp_path / "t.yaml", *secrets), "--observe")
    found = causes(gate)
    assert {name: cause["ids"] for name, cause in found.items()} == {
        "expired": ["lapsed"], "unsigned": ["nosign"], "observe": [], "never-called": []}
    text = ask(gate, "explain", "default")
    assert all(cause["remedy"] in text for cause in found.values()) and "bootstrapsigner" in text

    # A token that would be granted was answered with a skip, so observe mode is what failed that join.
    gate.review("nosign.0123456789abcdef")
    assert list(causes(gate)) == ["observe", "expired", "unsigned"]


def test_explain_counts_over_replicas_and_puts_refusals_before_grants(serve, manifest):
    first, second = serve("--tokens", manifest), serve("--tokens", manifest)
    for gate, token in [(first, MISSING), (second, MISSING), (second, MISSING), (second, OTHER), (first, TOKEN)]:
        gate.review(token)
    found = causes(first, "--server", second.url)
    assert [(name, cause["reviews"], cause["tokens"]) for name, cause in found.items()] == [
        ("not-found", 4, 2), ("granted", 1, 1)]
    for args in [["status"], ["tokens", "default"], ["explain", "default"], ["explain", "default", "abcdef"]]:
        assert "there may be others" in command(*args, "--server", first.url).stderr
        assert command(*args, "--server", first.url, "--server", second.url).stderr == ""

    done = command("explain", "default", "--server", f"http://127.0.0.1:{free_port()}", "--server", second.url)
    assert done.returncode == 1 and "(not-found)" in done.stdout and "there may be others" in done.stderr


def test_every_reason_for_a_refusal_has_a_rank_among_the_causes():
    reasons = set(re.findall(r'\{"([a-z-]+)",\s+ANSWER_(?:SKIP|FAILURE)', (REPO / "auth/reason.c").read_text()))
    ranked = set(re.findall(r'\{"([a-z-]+)",', (REPO / "server/cli/query/causes.c").read_text()))
    assert "expired" in reasons and reasons - ranked == set()


def test_a_review_by_an_operator_is_not_a_call_from_the_api_server(serve, manifest, ca):
    gate, pair = serve("--tokens", manifest, ca=ca), ca.operator()
    flags = ["--ca-file", ca.cert, "--cert-file", pair.cert, "--key-file", pair.key]
    gate.review(TOKEN)
    assert "never-called" in causes(gate, *flags)
    gate.client(ca.caller("default")).review(TOKEN)
    assert "never-called" not in causes(gate, *flags)


@pytest.mark.parametrize("expiration, cause, words", [("2017-03-10T03:22:11Z", "born-expired", "slow clock"),
                                                      ("2099-03-10", "bad-expiration", "RFC 3339")])
def test_a_replica_that_saw_a_token_cleaned_away_explains_another_replicas_refusal(api, serve, expiration, cause,
                                                                                   words):
    cluster = api.cluster("c")
    cluster.put(token_secret(TOKEN, {"expiration": expiration}, creationTimestamp="2026-01-01T00:00:00Z"))
    old = serve("--kubeconfig", api.kubeconfig("c"))
    cluster.delete(secret_name(TOKEN))
    old.await_review(TOKEN, None, "not-found")
    new = serve("--kubeconfig", api.kubeconfig("c"))
    new.review(TOKEN)
    for form in [[], ["abcdef"]]:
        assert words in ask(old, "explain", "default", *form, "--server", new.url)
    assert "Created 2026-01-01" in ask(old, "explain", "default", "abcdef", "--server", new.url)
    assert list(causes(old, "--server", new.url)) == [cause, "no-usable-token"]


@pytest.mark.parametrize("given, fault", [(TOKEN.upper(), "capitals"), (TOKEN[:-1] + "F", "capitals"),
                                          (TOKEN[:-1], "cut short"), (TOKEN + "0", "too long"),
                                          (TOKEN[:-1] + '"', "not a letter or digit")])
def test_the_shape_of_a_whole_token_is_checked(serve, manifest, given, fault):
    gate = serve("--tokens", manifest)
    for flags in [[], ["--check-secret"]]:
        text = ask(gate, "explain", "default", given, *flags)
        assert fault in text and "works now" not in text and "Secret not checked" in text
    report = json.loads(ask(gate, "explain", "default", given, "-o", "json"))
    assert (report["answer"], report["reason"], report["secretChecked"]) == ("skip", "not-bootstrap-token", False)


def test_the_clusters_name_is_enough_to_tell_capitals_from_a_token_cut_short(api, serve):
    api.cluster("c", TOKEN, OTHER)
    gate = serve("--kubeconfig", api.kubeconfig("c"))
    gate.review(TOKEN.upper())
    gate.review(OTHER[:-1])
    assert causes(gate)["not-bootstrap-token"]["details"] == [
        f"{OTHER[:6]}: it is cut short: a secret has 16 characters", f"{TOKEN[:6]}: it has capitals"]


def test_the_secret_is_checked_only_when_asked_and_never_counts_as_a_join(serve, manifest):
    gate, wrong = serve("--tokens", manifest), TOKEN[:-1] + "0"
    assert "not checked; add --check-secret" in ask(gate, "explain", "default", wrong)
    checked = ask(gate, "explain", "default", wrong, "--check-secret")
    assert "checked, and wrong" in checked and "works now" not in checked
    report = json.loads(ask(gate, "explain", "default", wrong, "--check-secret", "-o", "json"))
    assert (report["answer"], report["reason"], report["secretChecked"]) == ("skip", "wrong-secret", True)
    for typed in [TOKEN, TOKEN + "\n", f"\ufeff{TOKEN}\r\n", f"\n {TOKEN} \n", f"K10{'0a' * 32}::{TOKEN}\n"]:
        done = command("explain", "default", "-", "--check-secret", "--server", gate.url, input=typed)
        assert "checked, and right" in done.stdout, done.stderr
    assert gate.get("/clusters/default/activity").json["items"] == []

    for args, typed in [(["abcdef"], ""), ([], ""), (["-"], ""), (["-"], "x" * 2000), ([f"K10{'0a' * 32}::a:b"], "")]:
        assert command("explain", "default", *args, "--check-secret", "--server", gate.url, input=typed).returncode == 2


def test_advice_on_a_good_token_names_bootstrapsigner_and_the_group_that_kubeadm_binds(serve, manifest):
    text = ask(serve("--tokens", manifest), "explain", "default", "abcdef")
    for words in ["bootstrapsigner", "bootgate doctor", "system:bootstrappers:kubeadm:default-node-token"]:
        assert words in text


def test_a_cluster_whose_name_looks_like_a_token_is_shown_and_accepted(serve, manifest, ca):
    names = ["eu-cluster.productionpayments", "prod01.kubernetesprod01"]
    gate = serve(*(f"--tokens={name}={manifest}" for name in names), ca=ca)
    for name in names:
        for pair in [ca.caller(name), ca.operator()]:
            flags = ["--ca-file", ca.cert, "--cert-file", pair.cert, "--key-file", pair.key]
            assert "abcdef grant" in ask(gate, "tokens", name, *flags)
            assert f"cluster {name} works" in ask(gate, "explain", name, "abcdef", *flags)
            assert name in ask(gate, "explain", name, *flags)
            assert command("tokens", TOKEN, "--server", gate.url, *flags).returncode == 2
        assert name in ask(gate, "status", *flags) and name in ask(gate, "tokens", "--all", *flags)


def test_a_wrong_name_gets_the_near_ones(serve, manifest):
    done = command("explain", "east", "--server", serve(f"--tokens=prod:east={manifest}").url)
    assert (done.returncode, done.stdout) == (1, "") and "prod:east" in done.stderr


def test_tokens_all_covers_the_fleet_and_shows_the_last_refusal(serve, manifest, tmp_path):
    other = write(tmp_path / "other.yaml", token_secret(OTHER, {"expiration": "2099-01-01T00:00:00Z"}))
    # The first replica does not have west yet.
    first = serve(f"--tokens=east={manifest}")
    second = serve(f"--tokens=east={manifest}", f"--tokens=west={other}")
    second.review(TOKEN[:-1] + "0", "east")
    assert re.search(r"east abcdef grant ok never - \S+Z wrong-secret .* west ghijkl grant ok 2099",
                     ask(second, "tokens", "--all", "--server", first.url))
    items = json.loads(ask(second, "tokens", "--all", "-o", "json", "--server", first.url))["items"]
    assert [(item["cluster"], item["id"], len(item["replicas"])) for item in items] == [
        ("east", "abcdef", 2), ("west", "ghijkl", 1)]
    assert command("tokens").returncode == command("tokens", "east", "--all").returncode == 2


def test_status_shows_the_policy_in_force_and_a_failed_reload(serve, manifest, tmp_path):
    rules = 'rules:\n  - {clusters: ["default"], frozen: true}\n  - {clusters: ["prdo:*"], frozen: true}\n'
    policy, digest = write(tmp_path / "policy.yaml", rules), hashlib.sha256(rules.encode()).hexdigest()
    gate, plain = serve("--tokens", manifest, "--policy", policy, "--observe"), serve("--tokens", manifest)
    write(policy, "rules: [")
    gate.until(lambda: "Reload failed" in ask(gate, "status"))
    text = ask(gate, "status", "--server", plain.url)
    for words in [f"sha256 {digest}, rules: 2", "line 3 matches no cluster: prdo:*", "--observe", str(policy),
                  "Policy: none", "different policies"]:
        assert words in text
    replica, = json.loads(ask(gate, "status", "-o", "json"), parse_float=pytest.fail)["replicas"]
    assert replica["policy"] == {"sha256": digest, "rules": 2, "unmatchedRules": [{"line": 3, "clusters": ["prdo:*"]}]}
    assert replica["observe"] and len(replica["reloadFailures"]) == 1
    assert list(causes(gate))[0] == "policy-frozen" and str(policy) in causes(gate)["reload-failed"]["details"][0]


def test_explain_names_the_token_and_node_of_a_gate_denial_and_ignores_dry_runs(serve, tmp_path):
    path = write(tmp_path / "t.yaml", token_secret(TOKEN, annotations={"bootgate/node-name": "worker-*"}))
    first, second = serve("--tokens", path), serve("--tokens", path)
    admit(first.operator, "worker-0", dryRun=True)
    assert list(causes(first)) == ["never-called"]
    admit(second.operator, "master")
    text = ask(first, "explain", "default", "abcdef", "--server", second.url)
    for words in ["For node worker-*", "denied as master (node-name)", "token new --node"]:
        assert words in text
    assert "No review of it" not in text and "RBAC" not in text

    admit(first.operator, "worker-1")
    assert [(name, cause["details"]) for name, cause in causes(first, "--server", second.url).items()] == [
        ("node-name", ["abcdef asked for the node master"]), ("admitted", ["abcdef asked for the node worker-1"])]
    assert "admitted its last request" in ask(first, "explain", "default", "abcdef")


def test_a_cluster_that_uses_the_gate_alone_has_called(serve, manifest, ca):
    gate, pair = serve("--tokens", manifest, ca=ca), ca.operator()
    flags = ["--ca-file", ca.cert, "--cert-file", pair.cert, "--key-file", pair.key]
    admit(gate.operator, "worker")
    assert "never-called" in causes(gate, *flags)
    admit(gate.client(ca.caller("default")), "worker")
    assert list(causes(gate, *flags)) == ["admitted"]
    assert "join gate was last called" in ask(gate, "explain", "default", *flags)
