"""Every command in docs/curl.md runs, and prints what the page shows. Only the port numbers are changed."""
import pytest
from harness.process import free_port
from harness.programs import REPO

from .manual import blocks, search_path, shell

ON_THE_HOST, FROM_THE_IMAGE = (REPO / "docs/curl.md").read_text().split("\n## From the image\n")


def follow(text, folder, cwd, env):
    found = blocks(text)
    assert {language for language, _ in found} == {"sh", "text"} and text.count("```") == 2 * len(found)
    script, shown = ("".join(body for language, body in found if language == kind) for kind in ("sh", "text"))
    for port in ("8080", "8443"):
        script = script.replace(f":{port}", f":{free_port()}")
    with shell(folder, script, cwd, {"PATH": search_path(), **env}) as bash:
        assert bash.child.wait(300) == 0, bash.stdout() + bash.stderr()
    assert bash.stdout() == shown


def test_the_recipes_on_the_host(tmp_path):
    (tmp_path / "deploy").symlink_to(REPO / "deploy")
    follow(ON_THE_HOST, tmp_path, tmp_path, {})


@pytest.mark.xdist_group("image")
def test_the_recipes_from_the_image(podman, tmp_path):
    follow(FROM_THE_IMAGE, tmp_path, REPO, podman.env)
