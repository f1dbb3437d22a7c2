"""From a fresh clone: the README's first screen, then `cmake --install` and the Debian package.
They share one build, and the clone is gone before an installed program runs."""
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from harness.client import Client
from harness.objects import write
from harness.process import Process, free_port, run
from harness.programs import REPO, program

from .chart import helm
from .manual import blocks, shell

pytestmark = pytest.mark.xdist_group("clone")
COMMANDS = [["serve"], ["init"], ["doctor"], ["token", "new"], ["lint"], ["status"], ["tokens"], ["explain"]]


@dataclass
class Outcome:
    readme_shows: str
    readme_output: str
    prefixes: dict
    package: Path


def first_screen(clone, kind):
    """The content of the README's blocks of one kind, up to its first section."""
    text = (clone / "README.md").read_text().split("\n## ")[0]
    return "".join(body for language, body in blocks(text) if language == kind)


def follow_the_readme(clone, folder):
    """Runs its commands, with the quickstart as if in a terminal of its own. Only the port is changed."""
    port = free_port()
    script, runners = re.subn(r"^tests/run\b.*$", "", first_screen(clone, "sh"), flags=re.M)
    before, after = re.split(r"^deploy/quickstart\b.*$", script.replace(":8080", f":{port}"), flags=re.M)
    after = re.sub(r"^\S*bootgate (status|tokens|explain)\b", rf"\g<0> --server=http://127.0.0.1:{port}", after,
                   flags=re.M)
    assert runners == 1 and "curl" in after
    with shell(folder, f"{before}\ndeploy/quickstart {port}", clone) as quickstart:
        quickstart.until(lambda: "Ctrl-C" in quickstart.stdout(), 600, interval=0.2)
        with shell(folder, after, clone) as bash:
            assert bash.child.wait(60) == 0, bash.stdout() + bash.stderr()
    return bash.stdout() + bash.stderr()


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    clone = folder / "clone"
    run("git", "clone", "--quiet", REPO.as_uri(), clone)
    shown, output = first_screen(clone, "text"), follow_the_readme(clone, folder)
    run("cmake", "--install", "build/quickstart", "--prefix", folder / "local", cwd=clone)
    run("cmake", "--build", "build/quickstart", "--target", "package", cwd=clone)
    built, = clone.glob("build/quickstart/bootgate_*.deb")
    package = Path(shutil.move(built, folder))
    shutil.rmtree(clone)
    run("dpkg-deb", "--extract", package, folder / "root")
    return Outcome(shown, output, {"clone": folder / "local", "package": folder / "root/usr"}, package)


def test_the_readmes_first_screen_does_what_it_says(outcome):
    assert '"username":"system:bootstrap:sample"' in outcome.readme_output
    assert "X-Bootgate-Reason: expired" in outcome.readme_output
    # The lines that hold a time or a host's name differ from run to run.
    steady = [line for line in outcome.readme_shows.splitlines() if line and " ago)" not in line]
    assert steady and set(steady) <= set(outcome.readme_output.splitlines())


@pytest.mark.parametrize("source", ["clone", "package"])
def test_an_installed_program_serves_a_review(outcome, tmp_path, source):
    bootgate, port = outcome.prefixes[source] / "bin/bootgate", free_port()
    manifest = run(bootgate, "token", "new", cwd=tmp_path).stdout
    (tmp_path / "token.yaml").write_text(manifest)
    token = "{token-id}.{token-secret}".format(**yaml.safe_load(manifest)["stringData"])
    with Process(tmp_path, "bootgate", [bootgate, "serve", f"--listen=127.0.0.1:{port}", "--tokens=token.yaml"],
                 cwd=tmp_path) as server:
        client = Client(f"http://127.0.0.1:{port}")
        server.until(lambda: client.answers("/readyz"))
        assert client.review(token).verdict == ("grant", "ok")


@pytest.mark.parametrize("source", ["clone", "package"])
def test_kubectl_finds_the_installed_plugin(outcome, source):
    path = f"{outcome.prefixes[source]}/bin:/usr/bin:/bin"
    assert "--release" in run(program("kubectl"), "bootgate", "status", "--help", env={"PATH": path}).stdout


def test_apt_accepts_the_package_and_it_names_its_libraries(outcome):
    assert "Inst bootgate" in run("apt-get", "install", "--simulate", "--reinstall", outcome.package).stdout
    depends = run("dpkg-deb", "--field", outcome.package, "Depends").stdout
    assert all(name in depends for name in ("libmicrohttpd", "libjansson", "libssl", "libcurl", "libyaml", "libuv"))
    listing = run("dpkg-deb", "--contents", outcome.package).stdout.splitlines()
    assert all(" root/root " in line and (line[0] == "l" or line[8] == "-") for line in listing)


def test_the_packaged_chart_and_script_work(outcome, tmp_path):
    shared = outcome.prefixes["package"] / "share/bootgate"
    assert "kind: Deployment" in helm(tmp_path, "template", shared / "chart").stdout
    assert "stage --image" in run(shared / "static-pod/bootgate-node", "--help").stdout


@pytest.mark.parametrize("source", ["clone", "package"])
def test_bootgate_node_is_on_the_path_and_finds_its_files(outcome, tmp_path, source):
    write(tmp_path / "kubectl", '#!/bin/sh\nexec cat "$3"\n').chmod(0o755)
    path = f"{outcome.prefixes[source]}/bin:{tmp_path}:/usr/bin:/bin"
    assert "kind: RoleBinding" in run("bootgate-node", "role", env={"PATH": path}).stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("source", ["clone", "package"])
def test_no_link_in_the_installed_manual_is_dead(outcome, source):
    manual = outcome.prefixes[source] / "share/doc/bootgate"
    links = [(page, page.parent / (path or page.name), anchor)
             for page in [*manual.glob("*.md"), *manual.glob("docs/*")]
             for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert len(links) > 50
    assert not [f"{page.name}: {target.name}#{anchor}" for page, target, anchor in links
                if not target.exists() or anchor and anchor not in anchors(target)]


def flags_of(bootgate, command):
    flags = re.findall(r"^ +(?:-., )?(--[a-z-]+)", run(bootgate, *command, "--help").stdout, re.M)
    return set(flags) - {"--help", "--usage", "--version"}


def test_the_manual_page_covers_every_flag(outcome):
    prefix = outcome.prefixes["package"]
    done = run(program("man"), "--warnings", "--no-hyphenation", "--local-file",
               prefix / "share/man/man1/bootgate.1.gz", env={"MANWIDTH": "400", "LC_ALL": "C"})
    flags = set().union(*(flags_of(prefix / "bin/bootgate", command) for command in COMMANDS))
    assert len(flags) > 25 and flags <= set(re.findall(r"--[a-z-]+", done.stdout))
    assert not done.stderr


@pytest.mark.parametrize("line, offered", [
    ("do", ["doctor"]), ("token ", ["new"]), ("serve --discover k", ["kamaji"]), ("serve --discover = s", ["secrets"]),
    ("serve --tls", ["--tls-cert-file", "--tls-private-key-file"]), ("token new --t", ["--ttl"]),
    ("init pki --ren", ["--renew"]), ("lint ", []), ("lint --p", ["--policy"]), ("tokens --a", ["--all"]),
    ("explain east --ch", ["--check-secret"]),
])
def test_completion(outcome, line, offered):
    prefix = outcome.prefixes["package"]
    script = ('source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_bootgate "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"')
    done = run("bash", "-c", script, prefix / "share/bash-completion/completions/bootgate", prefix / "bin/bootgate",
               *line.split(" "))
    assert sorted(done.stdout.split()) == offered
