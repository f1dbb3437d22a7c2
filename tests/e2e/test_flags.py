"""The command line: usage errors exit 2, and a bad file exits 1. Each names what to fix."""
import re
import socket

import pytest

from harness.bootgate import command, tls_flags
from harness.client import GRANT
from harness.objects import TOKEN, write
from harness.programs import REPO


def start(*flags):
    return command("serve", "--listen", "127.0.0.1:0", *flags, timeout=20)


def test_version_is_printed():
    done = command("--version")
    assert done.returncode == 0 and re.fullmatch(r"bootgate \d+\.\d+\.\d+\S*\n", done.stdout)


def test_help_names_every_command_and_each_has_its_own():
    overview = command("--help")
    assert overview.returncode == 0
    for name in ["serve", "init", "doctor", "token new", "lint", "status", "tokens", "explain"]:
        done = command(*name.split(), "--help")
        assert name.split()[0] in overview.stdout and done.returncode == 0 and name in done.stdout


def test_the_help_and_the_reference_list_the_same_flags():
    section = (REPO / "docs/reference.md").read_text().split("## `bootgate serve`")[1].split("\n#")[0]
    documented = set(re.findall(r"--[a-z-]+", " ".join(re.findall(r"^\| (`--.*?) \|", section, re.M))))
    offered = set(re.findall(r"^ +(?:-., )?(--[a-z-]+)", command("serve", "--help").stdout, re.M))
    assert offered - {"--help", "--usage", "--version"} == documented


@pytest.mark.parametrize("args", [[], ["frobnicate"], ["serve"], ["serve", "--frobnicate"]], ids=" ".join)
def test_a_missing_or_unknown_word_is_a_usage_error(args):
    done = command(*args, timeout=20)
    assert done.returncode == 2 and done.stderr and not done.stdout


@pytest.mark.parametrize("flags", [
    "--listen 8080", "--listen 127.0.0.1:65536", "--listen ::1:80", "--metrics-listen nope", "--max-staleness 30",
    "--max-staleness 1s", "--max-staleness -5s", "--shutdown-delay soon", "--threads 0", "--threads 2x",
    "--max-wait 5", "--max-wait -1s", "--max-wait 21s",
    "--tokens _east=x", "--tokens a=", f"--kubeconfig {'a' * 321}=x", "--discover everything",
    "--discover-selector a=b", "--tls-cert-file x", "--deny-callers x"], ids=lambda flags: flags[:30])
def test_a_bad_flag_is_named(manifest, flags):
    done = start("--tokens", manifest, *flags.split())
    assert done.returncode == 2 and flags.split()[0] in done.stderr


def test_two_flags_with_one_name_are_a_usage_error(api, manifest):
    done = start("--tokens", f"east={manifest}", "--kubeconfig", f"east={api.kubeconfig('c')}")
    assert done.returncode == 2 and "east" in done.stderr


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_listening_beyond_loopback_needs_mutual_tls(tmp_path, address):
    # With no such manifest, the start would fail even if this guard did.
    done = command("serve", "--listen", address, "--tokens", tmp_path / "absent.yaml", timeout=20)
    assert done.returncode == 2 and "--client-ca-file" in done.stderr


@pytest.mark.parametrize("selector", [
    "", " ", ",", "a=b,", "=b", "a b", "a=b=c", "a in b", "a in (b", "a notin", "!", "!a=b", "a>b", "-a=b", "a=b-",
    "a/b/c=d", "UPPER.case/a=b", "a=" + "v" * 64, "k" * 64, "a=b&watch=1"])
def test_an_invalid_or_empty_selector_is_a_usage_error(api, selector):
    management = api.cluster("management")
    done = start("--discover", "secrets", "--discover-kubeconfig", api.kubeconfig("management"),
                 f"--discover-selector={selector}")
    assert done.returncode == 2 and "--discover-selector" in done.stderr
    assert not management.requests


@pytest.mark.parametrize("flag", ["--tokens", "--kubeconfig", "--kubeconfig-dir", "--policy"])
def test_a_missing_file_is_named(manifest, tmp_path, flag):
    done = start("--tokens", f"other={manifest}", flag, tmp_path / "absent")
    assert done.returncode == 1 and str(tmp_path / "absent") in done.stderr


@pytest.mark.parametrize("flag", ["--tokens", "--kubeconfig", "--policy"])
def test_a_syntax_error_is_given_by_file_and_line(manifest, tmp_path, flag):
    path = write(tmp_path / "broken.yaml", "a: 1\nb: 2\nc: d: e\n")
    done = start("--tokens", f"other={manifest}", flag, path)
    assert done.returncode == 1 and f"{path}:3" in done.stderr


@pytest.mark.parametrize("position", range(4), ids=["certificate", "key", "client-ca", "deny-callers"])
def test_a_bad_tls_file_is_named(ca, manifest, tmp_path, position):
    pair = ca.server()
    files = [pair.cert, pair.key, ca.cert, write(tmp_path / "denied", "# nobody\n")]
    files[position] = write(tmp_path / "junk", "junk\n")
    done = start("--tokens", manifest, *tls_flags(*files[:3]), "--deny-callers", files[3])
    assert done.returncode == 1 and str(files[position]) in done.stderr


def test_in_cluster_outside_a_pod_says_what_is_missing():
    done = start("--in-cluster")
    assert done.returncode == 1 and "KUBERNETES_SERVICE_HOST" in done.stderr


def test_a_port_in_use_is_named(manifest):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = command("serve", "--listen", address, "--tokens", manifest, timeout=20)
    assert done.returncode == 1 and address in done.stderr


def test_localhost_is_loopback(serve, manifest):
    assert serve("--tokens", manifest, listen="localhost:0").review(TOKEN).verdict == GRANT
