"""deploy/quickstart and the README, as a new user follows them."""
import json
import os
import re
import signal

from harness.bootgate import command
from harness.client import Client
from harness.process import Process, gently, run
from harness.programs import REPO


def test_the_quickstart_builds_serves_and_prints_curl_lines_that_work(tmp_path):
    # A session of its own, so that Ctrl-C can be played as a terminal sends it: to the whole group.
    with Process(tmp_path, "quickstart", gently([REPO / "deploy/quickstart", "0"]), cwd=tmp_path,
                 start_new_session=True) as quickstart:
        try:
            quickstart.until(lambda: "Ctrl-C" in quickstart.stdout(), 400, "the build and start", 0.5)
            lines = quickstart.stdout().splitlines()
            grant, skip = (run("sh", "-c", line).stdout for line in lines if line.startswith("curl "))
            explained, = (run("sh", "-c", line, cwd=REPO, check=False).stdout for line in lines if " explain " in line)
        finally:
            if quickstart.running():
                os.killpg(quickstart.pid, signal.SIGINT)
        assert quickstart.child.wait(15) == 0

    assert json.loads(grant.splitlines()[-1])["status"]["user"]["username"] == "system:bootstrap:sample"
    assert json.loads(skip.splitlines()[-1])["status"] == {"authenticated": False}
    assert "X-Bootgate-Reason: ok" in lines and "X-Bootgate-Reason: expired" in lines
    assert "expired" in explained
    url = next(line for line in lines if line.startswith("curl ")).split()[2]
    assert not Client(url).answers("/livez")


def test_the_readme_shows_what_explain_really_prints(serve):
    readme = (REPO / "README.md").read_text()
    gate = serve("--tokens", REPO / "deploy/sample-tokens.yaml")
    for token in re.findall(r'"token":"(.*?)"', readme):
        gate.review(token)
    done = command("explain", "default", "--server", gate.url)

    def without_times_or_host(text):
        return re.sub(r"\S+Z \(\S+ ago\)|^Replica \S+", "", text, flags=re.M)

    shown, = re.findall(r"```text\n(.*?)```", readme, re.S)
    assert without_times_or_host(shown) == without_times_or_host(done.stdout + done.stderr)
