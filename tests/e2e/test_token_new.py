"""`bootgate token new`, and `lint`, with the real tools that meet the same Secrets."""
import base64
import datetime
import json
import os
import pty
import subprocess

import pytest
import yaml

from harness.bootgate import command
from harness.objects import OTHER, secret, token_secret, write
from harness.programs import bootgate_binary
from harness.wait import until

pytestmark = pytest.mark.xdist_group("token-new")


def new_token(*flags):
    """The manifest, its values and its token."""
    done = command("token", "new", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    made = yaml.safe_load(done.stdout)
    values = {key: base64.b64decode(value).decode() for key, value in made.get("data", {}).items()}
    values.update(made.get("stringData", {}))
    assert all(isinstance(value, str) for value in values.values())
    return done.stdout, values, "{token-id}.{token-secret}".format(**values)


def hours_left(values):
    expires = datetime.datetime.strptime(values["expiration"], "%Y-%m-%dT%H:%M:%S%z")
    return round((expires - datetime.datetime.now(datetime.timezone.utc)).total_seconds() / 3600, 1)


def test_the_manifest_works_with_kubectl_kubeadm_and_tokens(cluster, serve, tmp_path):
    description = 'rack: "7" # \\ \u00e9'
    text, values, token = new_token("--description", description, "--node", "*-[0-9]")
    assert hours_left(values) == 24
    cluster.kubectl("apply", "-f", "-", input=text)
    assert yaml.safe_load(text)["metadata"]["annotations"] == {"bootgate/node-name": "*-[0-9]"}
    listed = json.loads(cluster.kubeadm("token", "list", "-o", "json"))
    assert (listed["token"], listed["description"]) == (token, description)
    assert sorted(listed["usages"]) == ["authentication", "signing"]
    assert listed["groups"] == ["system:bootstrappers:kubeadm:default-node-token"]
    assert until(lambda: cluster.whoami(token)) == f"system:bootstrap:{token[:6]}"

    path = write(tmp_path / "token.yaml", text)
    assert serve("--tokens", path).review(token).answer == "grant"
    assert command("lint", path).returncode == 0


def test_flags_set_the_lifetime_and_groups_and_every_token_is_fresh():
    _, values, first = new_token("--ttl", "1h30m", "--groups", "system:bootstrappers:a,system:bootstrappers:b")
    assert (hours_left(values), values["auth-extra-groups"]) == (1.5, "system:bootstrappers:a,system:bootstrappers:b")
    _, values, second = new_token("--ttl", "0")
    assert "expiration" not in values
    assert first[:6] != second[:6] and first[7:] != second[7:]


@pytest.mark.parametrize("flag, value", [("--ttl", "1d"), ("--ttl", "-1h"), ("--groups", "system:masters"),
                                         ("--node", "Worker"), ("--node", 'a"\nb: "'), ("--node", "w-[1")])
def test_a_token_that_could_never_work_is_not_made(flag, value):
    done = command("token", "new", flag, value)
    assert (done.returncode, done.stdout) == (2, "") and flag in done.stderr


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_lint_passes_a_healthy_clusters_dump(cluster, tmp_path, form):
    cluster.kubeadm("token", "create")
    # What `kubeadm init --upload-certs` leaves: a token with no usages, on purpose.
    certs_token = f"{form}00{OTHER[6:]}"
    cluster.create(token_secret(certs_token, {"usage-bootstrap-authentication": None, "usage-bootstrap-signing": None,
                                              "expiration": "2099-01-01T00:00:00Z"}))
    cluster.create(secret(f"unrelated-{form}", {"token-id": "x"}, "default"))
    done = command("lint", write(tmp_path / f"dump.{form}", cluster.kubectl("get", "secrets", "-A", "-o", form)))
    assert done.returncode == 0 and "unrelated" not in done.stdout
    assert [line for line in done.stdout.splitlines() if certs_token[:6] in line and "note" in line]


def test_a_terminal_is_told_the_whole_token_and_the_next_step():
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb") as writer:
        done = subprocess.run([bootgate_binary("asan"), "token", "new"], stdout=subprocess.PIPE, stderr=writer,
                              check=True, timeout=60)
        os.write(terminal, b"END")
        told = b""
        while not told.endswith(b"END"):
            told += reader.read(4096)
    token = "{token-id}.{token-secret}".format(**yaml.safe_load(done.stdout)["stringData"])
    assert f"--token {token} ".encode() in told and b"kubectl create" in told and token.encode() not in done.stdout


def test_token_alone_leads_to_token_new():
    done = command("token", "--help")
    assert done.returncode == 0 and "token new" in done.stdout and "--ttl" in done.stdout
    done = command("token", "create")
    assert (done.returncode, done.stdout) == (2, "") and "token new" in done.stderr
