"""Following files: nothing half-written is taken, and no file waits for another."""
import contextlib
import json
import os
import threading
import time

import pytest
import yaml

from harness.client import GRANT, NOT_FOUND
from harness.objects import MISSING, OTHER, TOKEN, numbered_token, token_secret, write
from harness.traffic import Traffic

FROZEN = {"rules": [{"clusters": ["*"], "frozen": True}]}
# The documented 2 s, and some time for a busy machine.
PROMISE = 3


@contextlib.contextmanager
def every(seconds, action):
    """Calls action(turn) in the background, at once and then repeatedly."""
    done = threading.Event()

    def repeat():
        turn = 1
        while not done.wait(seconds):
            action(turn)
            turn += 1

    action(0)
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def slow_kubeconfigs(folder, count):
    """Each takes long to parse, and is then refused. They are links to one file, and so cost no disk."""
    first = write(folder / "a0.yaml", "padding: [" + "a, " * 60_000 + "]\n")
    for number in range(1, count):
        os.link(first, folder / f"a{number}.yaml")
    return folder


def test_a_review_that_follows_its_tokens_file_is_held_and_then_granted(serve, manifest):
    gate = serve("--tokens", manifest)
    write(manifest, token_secret(TOKEN), token_secret(OTHER))
    time.sleep(0.5)
    assert gate.review(OTHER).verdict == GRANT


def test_each_file_of_a_busy_folder_settles_by_itself(serve, tmp_path):
    folder = tmp_path / "tokens"
    write(folder / "kept.yaml", token_secret(TOKEN))
    doomed = write(folder / "doomed.yaml", token_secret(OTHER))

    def add_file(turn):
        os.utime(write(folder / f"{turn}.yaml", token_secret(numbered_token(turn))))

    with every(0.7, add_file):
        gate = serve("--tokens", folder, "--max-staleness=5s")
        with Traffic(lambda: gate.review(TOKEN), GRANT), Traffic(lambda: gate.review(MISSING), NOT_FOUND):
            doomed.unlink()
            time.sleep(2)
            assert gate.review(OTHER).verdict == NOT_FOUND
            assert gate.review(numbered_token(2)).verdict == GRANT
            time.sleep(3)
    assert not gate.events("cluster-state", state="stale")


def test_a_held_review_has_its_kubeconfig_loaded_ahead_of_the_queue(serve, api):
    api.cluster("last", TOKEN)
    api.kubeconfig("last")
    gate = serve("--kubeconfig-dir", slow_kubeconfigs(api.kubeconfigs, 10_000), ready=False)
    assert gate.review(TOKEN, "last").verdict == GRANT
    assert len(gate.events("reload-failed")) < 5_000


def test_what_a_flag_names_does_not_queue_behind_a_folders_kubeconfigs(serve, manifest, tmp_path):
    policy = write(tmp_path / "policy.yaml", {"rules": []})
    gate = serve("--tokens", manifest, "--policy", policy,
                 "--kubeconfig-dir", slow_kubeconfigs(tmp_path / "kubeconfigs", 5_000), ready=False)
    write(policy, FROZEN)
    write(manifest, token_secret(OTHER))
    gate.await_review(OTHER, None, "policy-frozen", timeout=PROMISE)
    assert len(gate.events("reload-failed")) < 5_000


def test_the_policy_does_not_queue_behind_large_manifests(serve, manifest, tmp_path):
    policy = write(tmp_path / "policy.yaml", {"rules": []})
    large = write(tmp_path / "large.yaml", token_secret(OTHER))
    gate = serve("--tokens", manifest, *(f"--tokens=large{number}={large}" for number in range(4)), "--policy", policy)
    write(large, ("---\npadding: [" + "a, " * 1_000 + "]\n") * 1_500)
    time.sleep(0.2)
    write(policy, FROZEN)
    assert gate.await_event("reloaded")["kind"] == "policy"


@pytest.mark.parametrize("kind", ["policy", "manifest", "manifest-folder", "kubeconfig-folder"])
def test_a_half_written_file_is_not_taken_at_start(serve, api, manifest, tmp_path, kind):
    # Each first half is valid, and would grant.
    path = tmp_path / "folder" / "default.yaml"
    half, rest = yaml.safe_dump(token_secret(TOKEN)), "stringData: {usage-bootstrap-authentication: 'no'}\n"
    flags, reason = ["--tokens", path if kind == "manifest" else path.parent], "no-auth-usage"
    if kind == "policy":
        half, rest = "rules:\n- clusters: ['*']\n", "  frozen: true\n"
        flags, reason = ["--tokens", manifest, "--policy", path], "policy-frozen"
    if kind == "kubeconfig-folder":
        api.cluster("east", TOKEN)
        api.cluster("east-2", OTHER)
        config = api.config("east")
        cluster = config.pop("clusters")[0]["cluster"]
        server = cluster.pop("server")
        fields = "".join(f"    {key}: {json.dumps(value)}\n" for key, value in cluster.items())
        half = f"{yaml.safe_dump(config)}clusters:\n- name: test\n  cluster:\n{fields}    server: {server}"
        rest = "-2\n"
        flags, reason = ["--kubeconfig-dir", path.parent], "not-found"

    def write_slowly(turn):
        if turn < 4:
            path.write_text(half)
        if turn == 4:
            path.write_text(half + rest)

    path.parent.mkdir()
    with every(0.25, write_slowly):
        gate = serve(*flags, ready=False)
        assert gate.review(TOKEN).reason == reason
