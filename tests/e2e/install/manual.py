"""Runs the commands in Markdown pages."""
import contextlib
import os
import re
import signal
from pathlib import Path

from harness.process import Process
from harness.programs import bootgate_binary, program


def search_path():
    """A PATH with bootgate and kubectl on it, as a user's would be."""
    folders = [Path(bootgate_binary()).parent, Path(program("kubectl")).parent, os.environ["PATH"], "/usr/sbin"]
    return os.pathsep.join(map(str, folders))


def blocks(text):
    """Each fenced block, as its language and its content."""
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S)


@contextlib.contextmanager
def shell(folder, script, cwd, env=None):
    """A bash that stops at the first failure. Whatever it left in the background ends with it."""
    process = Process(folder, "bash", ["bash", "-e", "-o", "pipefail", "-c", script], env, cwd=cwd,
                      start_new_session=True)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.child.wait()
