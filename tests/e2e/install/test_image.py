"""The image, run as the chart runs it."""
import contextlib
import re
import select
import socket
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.client import Client
from harness.listener import Listener
from harness.objects import numbered_token, token_secret
from harness.process import free_port, run
from harness.wait import until

from .chart import admitted_pods, create_restricted_namespace, install
from .containers import CONFINED, IMAGE, as_a_kubelet_would
from .pki_folder import printed_command

pytestmark = pytest.mark.xdist_group("image")


def test_the_image_is_small_and_has_one_program(podman, tmp_path):
    podman("export", "--output", tmp_path / "image.tar", podman("create", IMAGE).stdout.strip())
    with tarfile.open(tmp_path / "image.tar") as archive:
        files = [member for member in archive if member.isfile()]
    assert sum(member.size for member in files) <= 25_000_000
    assert [member.name for member in files if member.mode & 0o111 and ".so" not in member.name] == ["usr/bin/bootgate"]
    assert podman("inspect", "--format={{.Config.User}}", IMAGE).stdout.strip() == "65532:65532"


def test_the_image_has_each_packages_notice_and_the_licenses_that_they_name(podman, tmp_path):
    podman("export", "--output", tmp_path / "image.tar", podman("create", IMAGE).stdout.strip())
    run("tar", "-xf", tmp_path / "image.tar", "-C", tmp_path, "usr/share", "var/lib/dpkg")
    notices = "".join((tmp_path / "usr/share/doc" / package.name / "copyright").read_text()
                      for package in (tmp_path / "var/lib/dpkg/status.d").iterdir())
    named = set(re.findall(r"usr/share/common-licenses/[\w.-]*\w", notices))
    assert "usr/share/common-licenses/LGPL-2.1" in named
    assert [name for name in named if not (tmp_path / name).is_file()] == []


class Service(Listener):
    """Stands in for kube-proxy: sends each new connection to the first endpoint, and leaves open ones alone."""

    def __init__(self, port):
        self.endpoints = []
        super().__init__(port=port)

    def converse(self, connection):
        if not self.endpoints:
            return
        with socket.create_connection(("127.0.0.1", self.endpoints[0])) as pod:
            pod.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([connection, pod], [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                (pod if source is connection else connection).sendall(data)


@contextlib.contextmanager
def released(podman, site, folder):
    """Installs or upgrades the chart, and runs one of the pods that the API server admitted for it.
    Pods share the host's network here, so each revision gets a loopback port of its own."""
    port, cluster = free_port(), site.cluster
    install(folder, cluster, "bootgate", {
        "clusterName": "east", "bindAddress": "127.0.0.1", "containerPort": port, "shutdownDelaySeconds": 4,
        "policy": {"rules": [{"clusters": ["east"], "allowedGroups": []}]}, "denyCallers": ["ab" * 32]})
    pod = until(lambda: [pod for pod in admitted_pods(cluster, "bootgate", 2)
                         if pod["spec"]["containers"][0]["ports"][0]["containerPort"] == port], 60)[0]
    probes = [pod["spec"]["containers"][0][name]["httpGet"] for name in ("livenessProbe", "readinessProbe")]
    with podman.play(as_a_kubelet_would(cluster, pod, folder)) as container:
        for probe in probes:
            assert probe["scheme"] == "HTTPS"
            until(lambda: Client(f"https://127.0.0.1:{port}", site.pki.cert).answers(probe["path"]), 30,
                  lambda: podman.logs(container))
        yield container, port


@pytest.fixture(scope="module")
def service(bare_site):
    create_restricted_namespace(bare_site.cluster, "bootgate")
    run("sh", "-ec", printed_command(bare_site.pki.output, "kubectl"), env=bare_site.shell_environment())
    with Service(bare_site.pki.port) as made:
        yield made


def test_a_real_api_server_authenticates_through_the_charts_pod(podman, bare_site, service, tmp_path):
    cluster, token, grouped = bare_site.cluster, "joiner.0123456789abcdef", "groups.0123456789abcdef"
    cluster.create(token_secret(token))
    cluster.create(token_secret(grouped, {"auth-extra-groups": "system:bootstrappers:other"}))
    assert cluster.whoami(token) is None
    with released(podman, bare_site, tmp_path) as (container, port):
        service.endpoints = [port]
        assert podman.confinement(container) == CONFINED
        assert cluster.whoami(token) == "system:bootstrap:joiner"
        assert cluster.whoami(grouped) is None
        until(lambda: '"policy-group"' in podman.logs(container))

        later = "newest.0123456789abcdef"
        cluster.create(token_secret(later))
        until(lambda: cluster.whoami(later) == "system:bootstrap:newest", 10)


def test_a_rolling_update_loses_no_review(podman, bare_site, service, tmp_path):
    # The API server remembers a grant for 10 s, so each review has a token of its own.
    cluster, tokens = bare_site.cluster, [numbered_token(number) for number in range(250)]
    for token in tokens:
        cluster.create(token_secret(token))
    with released(podman, bare_site, tmp_path) as (old, old_port), \
            released(podman, bare_site, tmp_path) as (new, new_port):
        service.endpoints = [old_port, new_port]

        def stop_the_old_pod():
            time.sleep(0.5)
            podman("kill", "--signal=TERM", old)
            until(lambda: bare_site.pki.client(old_port).get("/readyz").status == 503, 3)
            time.sleep(1)  # kube-proxy hears of it late
            service.endpoints = [new_port]
            until(lambda: not bare_site.pki.client(old_port).answers("/livez"), 15, interval=0.1)

        with ThreadPoolExecutor() as pool:
            rollout, users = pool.submit(stop_the_old_pod), []
            for token in tokens[:-1]:
                users.append(cluster.whoami(token))
                time.sleep(0 if rollout.done() else 0.025)
            rollout.result()
        users.append(cluster.whoami(tokens[-1]))

        assert users == [f"system:bootstrap:{token[:6]}" for token in tokens]
        until(lambda: sum(podman.logs(pod).count('"grant"') for pod in (old, new)) == len(tokens))
        assert all('"grant"' in podman.logs(pod) for pod in (old, new))
        assert until(lambda: not (state := podman.state(old))["Running"] and state)["ExitCode"] == 0
