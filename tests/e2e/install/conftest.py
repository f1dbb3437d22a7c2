"""Slow fixtures. Each is shared by the tests of one xdist group."""
import contextlib
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness.bootgate import Bootgate
from harness.kubernetes import Cluster, Etcd
from harness.process import Process, free_port
from harness.programs import program

from .containers import Podman
from .manual import search_path
from .pki_folder import PkiFolder


@dataclass
class Site:
    """A cluster `east`, whose API server was given `init`'s files and flags, and the bootgate that it calls."""
    folder: Path
    etcd: Etcd
    pki: PkiFolder
    cluster: Cluster
    bootgate: Bootgate = None

    def shell_environment(self):
        return {"PATH": search_path(), "KUBECONFIG": str(self.cluster.kubeconfig), "HOME": str(self.folder)}


@contextlib.contextmanager
def running_site(folder):
    """A Site with no bootgate yet. Its controllers turn Deployments into Pods."""
    pki = PkiFolder(folder / "pki", free_port(), "east", "west")
    with Etcd(folder / "etcd") as etcd, Cluster(folder / "east", etcd, "east", flags=pki.api_server_flags()) as cluster:
        cluster.wait()
        with Process(folder, "kube-controller-manager", [
                program("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}", "--secure-port=0",
                "--leader-elect=false", "--controllers=deployment,replicaset,serviceaccount,root-ca-cert-publisher",
                f"--root-ca-file={cluster.ca.cert}"]):
            yield Site(folder, etcd, pki, cluster)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("site")) as made:
        with made.pki.serve("--kubeconfig", f"east={made.cluster.kubeconfig}") as made.bootgate:
            yield made


@pytest.fixture(scope="session")
def podman(tmp_path_factory):
    """A private container store that holds the image `localhost/bootgate:0.2.0`."""
    with Podman(tmp_path_factory.mktemp("podman")) as made:
        obstacle = made.obstacle()
        if obstacle:
            pytest.skip(f"containers can't run here, so the image and its pods are NOT tested: {obstacle}")
        made.build_image()
        yield made


@pytest.fixture(scope="module")
def bare_site(podman, tmp_path_factory):
    with running_site(tmp_path_factory.mktemp("bare-site")) as made:
        yield made
