"""The ways a token goes wrong in the field, as a review, `lint`, `explain` and the inventory each report them."""
import pytest
import yaml

from harness.bootgate import command
from harness.objects import OTHER, TOKEN, timestamp, token_secret, write

HEALTHY = {"expiration": "2099-01-01T00:00:00Z"}


def manifest_of(data=None, **options):
    return yaml.safe_dump(token_secret(TOKEN, {**HEALTHY, **(data or {})}, **options))


def by_hand(token_id, usage):
    return (f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: bootstrap-token-012345\n"
            f"type: bootstrap.kubernetes.io/token\nstringData:\n  token-secret: 0123456789abcdef\n"
            f"  token-id: {token_id}\n  usage-bootstrap-authentication: {usage}\n")


# The manifest, the review's reason, the finding's code, words in its message, and text on the line at fault.
MISTAKES = {
    "echo-newline": (manifest_of({"token-secret": TOKEN[7:] + "\n"}), "wrong-secret", "stray-whitespace",
                     "trailing newline", "token-secret"),
    "unquoted-id": (by_hand("012345", '"true"'), "internal", "unquoted-value", "quote", "token-id"),
    "unquoted-true": (by_hand('"012345"', "true"), "internal", "unquoted-value", "quote", "usage-bootstrap"),
    "date-only": (manifest_of({"expiration": "2030-01-01"}), "bad-expiration", "bad-expiration", "T00:00:00Z",
                  "expiration"),
    "duration": (manifest_of({"expiration": "24h"}), "bad-expiration", "bad-expiration", "T00:00:00Z", "expiration"),
    "copied-tutorial": (manifest_of({"expiration": "2017-03-10T03:22:11Z"}, creationTimestamp=timestamp()), "expired",
                        "expired-when-made", "expired when made", "expiration"),
    "masters": (manifest_of({"auth-extra-groups": "system:masters"}), "bad-groups", "bad-groups", "system:masters",
                "auth-extra-groups"),
    "space-after-comma": (manifest_of({"auth-extra-groups": "system:bootstrappers:a, system:bootstrappers:b"}),
                          "bad-groups", "bad-groups", " system:bootstrappers:b", "auth-extra-groups"),
    "capital-true": (manifest_of({"usage-bootstrap-authentication": "True"}), "no-auth-usage", "bad-auth-usage",
                     "exactly", "usage-bootstrap-authentication"),
    "no-type": (manifest_of().replace("type: bootstrap.kubernetes.io/token\n", ""), "wrong-type", "wrong-type",
                "bootstrap.kubernetes.io/token", "apiVersion"),
    "default-namespace": (manifest_of(namespace="default"), "not-found", "wrong-namespace", "kube-system", "namespace"),
    "wrong-name": (manifest_of().replace("bootstrap-token-abcdef", "my-token"), "not-found", "wrong-name",
                   "bootstrap-token-", "name"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_refused_and_named_the_same_way_everywhere(serve, tmp_path, mistake):
    text, reason, code, words, culprit = MISTAKES[mistake]
    token = "012345" + TOKEN[6:] if "012345\n" in text else TOKEN
    path = write(tmp_path / "m.yaml", text)

    lint = command("lint", path)
    assert lint.returncode == 1
    report = next(line for line in lint.stdout.splitlines() if words in line.replace(str(path), ""))
    assert report.startswith(f"{path}:") and culprit in text.splitlines()[int(report.split(":")[1]) - 1]

    gate = serve("--tokens", path)
    assert gate.review(token).reason == reason
    if reason != "not-found":
        findings = gate.get(f"/clusters/default/tokens/{token[:6]}").json["findings"]
        finding, = (finding for finding in findings if finding["code"] == code)
        assert finding["severity"] == "error" and finding["message"] in report
        explained = command("explain", "default", token[:6], "--server", gate.url).stdout
        assert " ".join(finding["message"].split())[1:] in " ".join(explained.split())


def test_lint_passes_a_healthy_token_and_only_warns_of_risks(tmp_path):
    assert command("lint", write(tmp_path / "healthy.yaml", manifest_of())).returncode == 0
    risky = command("lint", write(tmp_path / "risky.yaml", token_secret(TOKEN, {"usage-bootstrap-signing": None})))
    assert risky.returncode == 0 and "never expires" in risky.stdout and "usage-bootstrap-signing" in risky.stdout


def test_lint_finds_an_id_given_twice_in_a_folder(tmp_path):
    for name in ["a.yaml", "b.yaml"]:
        write(tmp_path / name, manifest_of())
    done = command("lint", tmp_path)
    assert done.returncode == 1 and "twice" in done.stdout


def test_lint_goes_on_past_a_file_that_it_cannot_read(tmp_path):
    broken = write(tmp_path / "broken.yaml", "a: 1\nb: c: d\n")
    done = command("lint", broken, tmp_path / "absent.yaml", write(tmp_path / "m.yaml", MISTAKES["masters"][0]))
    assert done.returncode == 1
    assert all(text in done.stdout + done.stderr for text in [f"{broken}:2", "absent.yaml", "system:masters"])


def test_only_an_operator_sees_that_a_token_is_in_two_clusters(ca, serve, tmp_path):
    east = write(tmp_path / "east.yaml", token_secret(TOKEN), token_secret(OTHER))
    west = write(tmp_path / "west.yaml", token_secret(TOKEN), token_secret(OTHER[:7] + "0" * 16))
    gate = serve(f"--tokens=east={east}", f"--tokens=west={west}", ca=ca)
    shared = {item["id"]: [finding["message"] for finding in item["findings"] if finding["code"] == "shared-token"]
              for item in gate.get("/clusters/east/tokens").json["items"]}
    assert "west" in shared[TOKEN[:6]][0] and shared[OTHER[:6]] == []
    tenant = gate.client(ca.caller("east"))
    for path in ["/clusters/east/tokens", f"/clusters/east/tokens/{TOKEN[:6]}"]:
        reply = tenant.get(path)
        assert reply.status == 200 and b"west" not in reply.body and b"shared" not in reply.body
