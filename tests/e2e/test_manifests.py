"""--tokens: manifests as people really have them, followed as they change."""
import pytest
import yaml

from harness.bootgate import command
from harness.client import GRANT, INTERRUPTED, NOT_FOUND, STALE
from harness.objects import MISSING, OTHER, TOKEN, mount, numbered_token, secret_name, token_secret, write
from harness.traffic import Traffic
from harness.wait import during

BY_HAND = """\
# No namespace, and stringData wins over data.
apiVersion: v1
kind: Secret
metadata: {name: bootstrap-token-abcdef}
type: bootstrap.kubernetes.io/token
data:
  token-secret: b3ZlcnJpZGRlbg==
stringData:
  token-id: abcdef
  token-secret: 0123456789abcdef
  expiration: 2099-03-10T03:22:11Z
  usage-bootstrap-authentication: "true"
"""
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": secret_name(TOKEN)}, "data": {"a": "b"}}


def bare(secret):
    return {key: value for key, value in secret.items() if key not in ("kind", "apiVersion")}


def test_each_shape_of_manifest_is_read(serve, tmp_path):
    good = token_secret(TOKEN)
    shapes = {
        "by-hand.yaml": [BY_HAND],
        "windows.yaml": ["\ufeff" + BY_HAND.replace("\n", "\r\n")],
        "empty-documents.yaml": [f"---\n# nothing\n---\n{BY_HAND}---\n"],
        "mixed.yaml": [CONFIG_MAP, good, token_secret(OTHER)],
        "object.json": [good],
        "list.yaml": [{"apiVersion": "v1", "kind": "List", "items": [CONFIG_MAP, good]}],
        "secret-list.json": [{"apiVersion": "v1", "kind": "SecretList", "items": [bare(good)]}],
        "nul.json": [token_secret(TOKEN, annotations={"note": "\0\U0001f600"})],
    }
    gate = serve(*(f"--tokens={name}={write(tmp_path / name, *content)}" for name, content in shapes.items()))
    assert {name: gate.review(TOKEN, name).verdict for name in shapes} == dict.fromkeys(shapes, GRANT)


def test_what_is_not_a_core_secret_in_kube_system_is_not_a_token(serve, tmp_path):
    foreign_list = {"apiVersion": "image.openshift.io/v1", "kind": "SecretList", "items": [bare(token_secret(TOKEN))]}
    path = write(tmp_path / "tokens.yaml", token_secret(TOKEN, namespace="default"), foreign_list,
                 {**token_secret(TOKEN), "apiVersion": "example.com/v1"}, token_secret(OTHER))
    gate = serve("--tokens", path)
    assert (gate.review(TOKEN).verdict, gate.review(OTHER).verdict) == (NOT_FOUND, GRANT)


def test_a_bad_secret_is_logged_and_the_rest_are_served(serve, tmp_path):
    path = write(tmp_path / "tokens.yaml", {**token_secret(TOKEN), "data": {"token-id": "!"}}, token_secret(OTHER))
    gate = serve("--tokens", f"east={path}")
    assert gate.review(TOKEN, "east").verdict == ("failure", "internal")
    assert gate.review(OTHER, "east").verdict == GRANT
    gate.await_event("bad-object", cluster="east", namespace="kube-system", name=secret_name(TOKEN), kind="Secret")


def test_a_folder_is_read_whole_and_an_id_given_twice_refuses_both(serve, tmp_path):
    folder, tokens = tmp_path / "tokens", [numbered_token(number) for number in range(3)]
    for name, token in zip(["a.yaml", "b.yml", "c.json", "d.yaml", "e.yaml"], [*tokens, TOKEN, TOKEN]):
        write(folder / name, token_secret(token))
    write(folder / "README.md", "not: a: manifest")
    gate = serve("--tokens", folder)
    assert {gate.review(token).verdict for token in tokens} == {GRANT}
    assert gate.review(TOKEN).verdict == ("failure", "internal")
    (folder / "e.yaml").unlink()
    gate.await_review(TOKEN, None, "grant")


@pytest.mark.parametrize("content, line", [("", ""), (BY_HAND + "  token-id: ghijkl\n", ":13")], ids=["empty", "twice"])
def test_an_unreadable_manifest_stops_the_start(tmp_path, content, line):
    path = write(tmp_path / "tokens.yaml", content)
    done = command("serve", "--listen", "127.0.0.1:0", "--tokens", path, timeout=20)
    assert done.returncode == 1 and f"{path}{line}" in done.stderr


@pytest.mark.parametrize("target", ["", "tokens.yaml"], ids=["folder", "file"])
def test_a_symlink_swap_changes_the_tokens_with_no_failed_review(serve, tmp_path, target):
    def publish(*tokens):
        return mount(tmp_path / "mounted", {"tokens.yaml": yaml.safe_dump_all(map(token_secret, tokens))})

    gate = serve("--tokens", publish(TOKEN, OTHER) / target)
    with Traffic(lambda: gate.review(TOKEN), GRANT), Traffic(lambda: gate.review(MISSING), NOT_FOUND):
        publish(TOKEN, numbered_token(1))
        gate.await_review(numbered_token(1), None, "grant", timeout=5)
        assert gate.review(OTHER).verdict == NOT_FOUND


def test_a_half_written_manifest_that_is_valid_yaml_is_never_used(serve, tmp_path):
    whole = BY_HAND + "  auth-extra-groups: system:masters\n"
    path = write(tmp_path / "tokens.yaml", whole)
    gate = serve("--tokens", path)
    # Cut short, it would grant. No two checks see the same cut, so none is believed.
    with Traffic(lambda: gate.review(TOKEN), ("skip", "bad-groups"), INTERRUPTED):
        for turn, _ in enumerate(during(3.5, 0.1)):
            write(path, f"# {turn}\n{BY_HAND}")
        write(path, whole)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: write(path, ""),
                                    lambda path: write(path, "items: [")], ids=["removed", "empty", "broken"])
def test_a_path_that_cannot_be_read_is_interrupted_then_stale_then_recovers(serve, manifest, damage):
    gate = serve("--tokens", manifest, "--max-staleness", "5s")
    damage(manifest)
    assert gate.await_review(MISSING, None, "failure").verdict == INTERRUPTED
    assert gate.review(TOKEN).verdict == GRANT
    assert gate.await_review(TOKEN, None, "failure", timeout=6).verdict == STALE
    assert str(manifest) in gate.events("cluster-state", state="interrupted")[0]["message"]
    write(manifest, token_secret(OTHER))
    gate.await_review(OTHER, None, "grant")
    assert gate.review(TOKEN).verdict == NOT_FOUND
