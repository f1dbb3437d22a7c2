"""The inventory routes, and the commands `status`, `tokens` and `explain`."""
import json
import time

import pytest

from harness.bootgate import command, tls_flags
from harness.client import GRANT
from harness.metrics import samples
from harness.objects import MISSING, OTHER, TOKEN, numbered_token, secret_name, timestamp, token_secret, write
from harness.process import free_port
from harness.wait import during

GROUP = "system:bootstrappers:workers"


def ask(gate, *args):
    """A command's output, with its lines unwrapped."""
    done = command(*args, "--server", gate.url)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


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


def test_explain_merges_what_each_replica_remembers(serve, manifest):
    first, second = serve("--tokens", manifest), serve("--tokens", manifest)
    first.review(TOKEN)
    second.review(TOKEN[:-1] + "0")
    merged = ask(first, "explain", "default", "abcdef", "--server", second.url)
    assert first.get("/clusters/default/tokens/abcdef").json["lastGranted"] in merged and "wrong-secret" in merged


def test_explain_says_why_a_sick_cache_cannot_tell(api, serve):
    api.cluster("c").inject(lambda exchange: exchange.fail(403))
    gate = serve("--kubeconfig", f"east={api.kubeconfig('c')}")
    for args in [["explain", "east", "abcdef"], ["status"]]:
        output = command(*args, "--server", gate.url).stdout
        assert "syncing" in output and "403" in output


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
