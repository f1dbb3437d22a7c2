"""Finds programs. A missing one is an error, never a skipped test."""
import os
import shutil
from pathlib import Path

REPO = Path(__file__).resolve().parents[3]


def program(name):
    folders = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ["PATH"], "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    assert found, f"{name} is not in KUBEBUILDER_ASSETS or PATH; tests/run installs it"
    return found


def bootgate_binary(build="release"):
    """The `release`, `asan` or `tsan` build. Where no `asan` build is named, $BOOTGATE stands in."""
    release = os.environ.get("BOOTGATE") or REPO / "build/release/bootgate"
    path = {
        "release": release,
        "asan": os.environ.get("BOOTGATE_ASAN") or release,
        "tsan": os.environ.get("BOOTGATE_TSAN") or REPO / "build/tsan/bootgate",
    }[build]
    assert os.access(path, os.X_OK), f"{path} is missing; tests/run builds it"
    return str(Path(path).resolve())
