"""What `lint` reads (files, folders, standard input, a policy), and what it says of each."""
import random
import re

import pytest
import yaml

from harness.bootgate import command
from harness.objects import OTHER, TOKEN, numbered_token, timestamp, token_secret, write

LASTING = {"expiration": "2099-01-01T00:00:00Z"}
GOOD = yaml.safe_dump(token_secret(TOKEN, LASTING))
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: notes\n  labels: {tier: a, tier: b}\n"
BAD_POLICY = "rules:\n- clusters: [a]\n  maxAge: 1d\n  Frozen: true\n- clusters: b\n- frozen: true\n"


def lint(*args, **options):
    """The exit status, each finding as (place, severity, code), and the whole output."""
    done = command("lint", *args, **options)
    assert TOKEN[7:] not in done.stdout + done.stderr
    return done.returncode, re.findall(r"^(\S+): (error|warning|note): .* \[(\S+)]$", done.stdout, re.M), done.stdout


def test_standard_input_is_read_and_must_hold_something():
    assert lint("-", input=GOOD) == (0, [], "tokens: 1, errors: 0, warnings: 0, notes: 0\n")
    status, findings, _ = lint("-", input=GOOD.replace("kube-system", "default"))
    assert (status, findings) == (1, [("<stdin>:11", "error", "wrong-namespace")])
    for text, words in [("", "is empty"), ("#" * (4 << 20) + "\n", "limit of 4 MiB")]:
        status, _, output = lint("--policy", "-", input=text)
        assert status == 1 and words in output


@pytest.mark.parametrize("args", [[], ["-", "-"], ["--policy=-", "-"], ["--cluster=a", "-"],
                                  ["--policy=-", "--cluster=prod:*"]])
def test_arguments_that_make_no_sense_are_a_usage_error(args):
    assert lint(*args) == (2, [], "")


@pytest.mark.parametrize("old, new, status, code, reason", [
    ("bootstrap-authentication", "bootstrap-authenticaton", 1, "misspelt-required-key", "no-auth-usage"),
    ("expiration", "Expiration", 0, "misspelt-key", "ok"),
    ("  namespace: kube-system\n", "", 0, "no-namespace", "ok"),
])
def test_a_slip_is_named_and_changes_no_answer(serve, tmp_path, old, new, status, code, reason):
    path = write(tmp_path / "m.yaml", GOOD.replace(old, new))
    got, findings, output = lint(path)
    assert (got, findings[0][1:]) == (status, (["warning", "error"][status], code)) and new in output
    assert serve("--tokens", path).review(TOKEN).reason == reason


def test_subfolders_are_linted_each_by_itself_and_never_served(serve, tmp_path):
    top = tmp_path / "top"
    write(top / "other.yaml", token_secret(OTHER, LASTING))
    for name in ["east/m.yaml", "west/deep/m.yaml", ".git/m.yaml"]:
        write(top / name, GOOD)
    (top / "loop").symlink_to(top)
    status, findings, output = lint(top)
    assert status == 0 and "tokens: 3," in output
    assert findings == [(f"{top}/east", "note", "subfolder"), (f"{top}/loop", "warning", "linked-folder"),
                        (f"{top}/west/deep", "note", "subfolder")]
    gate = serve("--tokens", top)
    assert (gate.review(OTHER).reason, gate.review(TOKEN).reason) == ("ok", "not-found")

    write(top / "east/a.yaml", "a: b: c")
    status, _, output = lint(top)
    assert status == 1 and "east/a.yaml:1" in output and "tokens: 3," in output


def test_finding_no_token_is_said(tmp_path):
    for path in [write(tmp_path / "m.yaml", CONFIG_MAP), tmp_path]:
        assert lint(path)[:2] == (0, [(str(path), "warning", "no-token")])


@pytest.mark.parametrize("text, status", [(BAD_POLICY, 1), ("rules:\n- clusters: [a\n", 1), ("rules: []\n", 0)])
def test_a_policy_given_as_a_manifest_points_to_its_flag(text, status):
    got, _, output = lint("-", input=text)
    assert got == status and "lint --policy" in output


def test_a_key_repeated_in_another_object_costs_no_token(serve, tmp_path):
    path = write(tmp_path / "m.yaml", f"{GOOD}---\n{CONFIG_MAP}")
    assert lint(path)[:2] == (0, [])
    assert serve("--tokens", path).review(TOKEN).answer == "grant"


def test_every_mistake_in_a_policy_is_given_with_its_line():
    assert lint("--policy", "-", input=BAD_POLICY)[:2] == (
        1, [(f"<stdin>:{line}", "error", "bad-policy") for line in [3, 4, 5, 6]])


def test_a_refusal_is_an_error_only_where_it_is_certain(tmp_path):
    policy = write(tmp_path / "p.yaml", "rules:\n- {clusters: [dev], maxAge: 1h}\n"
                                        "- {clusters: ['prod:*', edge], frozen: true}\n")
    for flags, status, code, words in [
        ([], 0, "policy-may-refuse", "rule 2, for clusters [prod:*,edge], refuses it as policy-frozen"),
        (["--cluster=prod:east"], 1, "policy-refuses", "rule 2"),
        (["--cluster=dev"], 0, "policy-may-refuse", "only under --tokens"),
        (["--cluster=test"], 0, "no-rule", "cluster test"),
    ]:
        got, findings, output = lint("--policy", policy, *flags, "-", input=GOOD)
        assert (got, [finding[2] for finding in findings]) == (status, [code]) and words in output


@pytest.mark.parametrize("node, rule", [(None, 3), ("w-*", 3), ("cp-1", 2), ("w-1", None)])
def test_the_preview_names_the_rule_that_would_stop_a_token_at_the_join_gate(tmp_path, node, rule):
    policy = write(tmp_path / "p.yaml", {"rules": [{"clusters": ["b"], "nodeNames": [], "requireNodeName": True},
                                                   {"clusters": ["a"], "nodeNames": ["w-*"]},
                                                   {"clusters": ["*"], "requireNodeName": True}]})
    token = command("token", "new", *(["--node", node] if node else [])).stdout
    status, findings, output = lint("--policy", policy, "--cluster=a", "-", input=token)
    if rule:
        assert status == 1 and re.search(f"rule {rule}, .* at the join gate as policy-node-name", output)
    else:
        assert (status, findings) == (0, [])


@pytest.mark.parametrize("seed", range(4))
def test_the_preview_agrees_with_a_server(serve, tmp_path, seed):
    dice = random.Random(seed)
    groups = [f"system:bootstrappers:{name}" for name in "abcde"]
    rules = [{"clusters": [dice.choice(["def*", "def*", "other"])], **dict(dice.sample([
        ("maxAge", f"{dice.randint(3, 9)}h"), ("requireExpiration", dice.random() < 0.4),
        ("allowedGroups", dice.sample(groups, 4))], 2))} for _ in range(6)]
    tokens = [numbered_token(number) for number in range(40)]
    path = write(tmp_path / "m.yaml", *(token_secret(
        token, {"auth-extra-groups": ",".join(dice.sample(groups, dice.randint(0, 2))), **dice.choice([{}, LASTING])},
        creationTimestamp=timestamp(-3600 * dice.randint(0, 9) - 1800)) for token in tokens))
    policy = write(tmp_path / "p.yaml", {"rules": rules})
    output = lint("--policy", policy, "--cluster=default", path)[2]
    previewed = dict(re.findall(r"error: (\w{6}): rule .* refuses it as (\S+):", output))
    gate = serve("--tokens", path, "--policy", policy)
    assert previewed and [previewed.get(token[:6], "ok") for token in tokens] == [
        gate.review(token).reason for token in tokens]


def test_the_policy_that_serve_shows_in_its_help_is_valid():
    example = re.search(r"^  rules:\n(?:    .*\n)+", command("serve", "--help").stdout, re.M)[0]
    assert lint("--policy", "-", input=example) == (0, [], "rules: 2, tokens: 0, errors: 0, warnings: 0, notes: 0\n")


def test_the_join_gate_keys_in_the_help_are_valid():
    keys = re.search(r"^      nodeNames:.*\n(?:      .*\n){2}", command("serve", "--help").stdout, re.M)[0]
    assert lint("--policy", "-", input=f"rules:\n    - clusters: [a]\n{keys}")[:2] == (0, [])
