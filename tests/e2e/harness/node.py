"""A place to run kubeadm and the kubelet. As root they would change the host, so they run as nobody."""
import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

from .programs import program

NOBODY = 65534


@contextlib.contextmanager
def unprivileged_node(*programs):
    """Yields `home`, a folder with those programs that the user nobody can reach, and the `options` to run them."""
    with tempfile.TemporaryDirectory(prefix="bootgate-node-") as folder:
        home = Path(folder)
        for name in programs:
            Path(shutil.copy(program(name), home)).chmod(0o755)
        options = {"cwd": home}
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        yield SimpleNamespace(home=home, no_runtime=f"unix://{home}/no-runtime.sock", options=options)
