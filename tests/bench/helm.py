"""What watching costs an idle, real cluster whose kube-system is full of Helm's release Secrets."""
import contextlib
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

from harness.kubernetes import Cluster, Etcd
from harness.objects import b64, numbered_token, secret, token_secret
from harness.process import run
from harness.programs import program
from rig import IDLE, Row, cpu_seconds

RELEASES = 5000
HOUR = 3600


def release_secret(number):
    """Helm keeps ten revisions of a release, each the base64 of a compressed chart."""
    name, revision = f"chart-{number // 10}", str(number % 10 + 1)
    return secret(f"sh.helm.release.v1.{name}.v{revision}", {"release": b64(random.Random(number).randbytes(12_000))},
                  type="helm.sh/release.v1", labels={"owner": "helm", "name": name, "version": revision})


def requests_for_secrets(cluster):
    """The API server's own count. Its own reads span every namespace, and are left out."""
    series = re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", cluster.admin.get("/metrics").body.decode(), re.M)
    return sum(float(count) for labels, count in series
               if 'resource="secrets"' in labels and 'scope="cluster"' not in labels)


@contextlib.contextmanager
def twin_control_planes(folder):
    """Two API servers, each freshly started on an etcd of its own, with the same Secrets."""
    with Etcd(folder / "etcd") as etcd, Etcd(folder / "twin-etcd") as twin_etcd:
        with Cluster(folder / "filler", etcd) as filler, ThreadPoolExecutor(4) as pool:
            filler.wait().create(token_secret(numbered_token(0)))
            list(pool.map(lambda number: filler.create(release_secret(number)) and None, range(RELEASES)))
        twin_etcd.restore(etcd.snapshot())
        with Cluster(folder / "watched", etcd) as cluster, Cluster(folder / "twin", twin_etcd) as twin:
            yield (cluster.wait(), etcd), (twin.wait(), twin_etcd)


def helm(rig):
    """It yields a pause, so that other parts can idle at the same time."""
    with twin_control_planes(rig.folder / "helm") as ((cluster, etcd), (twin, twin_etcd)):
        with rig.bootgate("--kubeconfig", cluster.kubeconfig) as server:
            server.await_review(numbered_token(0), None, "grant")
            processes = [cluster.process, twin.process, etcd.process, twin_etcd.process]
            requests = requests_for_secrets(cluster)
            # Both servers would close these connections meanwhile, and the harness never retries.
            cluster.admin.close()
            server.operator.close()
            before, start = [cpu_seconds(each) for each in processes], time.monotonic()
            yield IDLE
            scale = HOUR / (time.monotonic() - start)
            cpu = [(cpu_seconds(each) - used) * scale for each, used in zip(processes, before)]
            requests = (requests_for_secrets(cluster) - requests) * scale
            assert server.review(numbered_token(0)).answer == "grant"
    version = run(program("etcd"), "--version").stdout.split()[2]
    yield Row(f"API server's CPU an hour, beside {RELEASES:,} Helm Secrets", f"{cpu[0]:.0f} s",
              f"unwatched: {cpu[1]:.0f} s", cpu[0] / cpu[1])
    yield Row(f"CPU of its etcd {version} an hour", f"{cpu[2]:.0f} s", f"unwatched: {cpu[3]:.0f} s", cpu[2] / cpu[3])
    yield Row("Requests to it an hour", f"{requests:.0f}")
