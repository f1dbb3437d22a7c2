"""CPU for each review and each connection, beside nginx and kube-apiserver."""
from harness.kubernetes import Cluster, Etcd
from nginx import nginx
from rig import Row, create_tokens, move_to_server_core


def against_api_server(rig, bootgate):
    with Etcd(rig.folder / "etcd") as etcd, Cluster(rig.folder / "builtin", etcd, bootstrap_auth=True) as cluster:
        create_tokens(cluster.wait(), 1000)
        server = cluster.process
        server.port = cluster.url.rsplit(":")[-1]
        move_to_server_core(server)
        return rig.alternate({
            "api": lambda: rig.load(server, path="/apis/authentication.k8s.io/v1/tokenreviews",
                                    pair=cluster.admin_pair)["cpu"],
            "ours": lambda: rig.load(bootgate)["cpu"]})


def micros(seconds):
    return f"{seconds * 1e6:.1f} µs"


def reviews(rig):
    kinds = {"grant": "a grant", "miss": "a miss", "foreign": "a foreign token"}
    with nginx(rig) as limit, rig.bootgate("--tokens", rig.manifests(1000)) as ours:
        jobs = {}
        for kind in kinds:
            jobs["nginx", kind] = lambda kind=kind: rig.load(limit, kind, constant=True)["cpu"]
            jobs["ours", kind] = lambda kind=kind: rig.load(ours, kind)["cpu"]
        cpu = rig.alternate(jobs)
    for kind, words in kinds.items():
        mine, theirs = cpu["ours", kind], cpu["nginx", kind]
        yield Row(f"CPU for {words}", micros(mine), f"nginx {micros(theirs)}", mine / theirs, 1.15)


def connections(rig):
    """One process can be a percent dearer than the next for all its life, so each round has new ones."""
    def cpu_of(start, **options):
        with start as server:
            # The first second pays for the process's first use of its memory, and is left out.
            loads = [rig.load(server, connections=1, reconnect=True, seconds=1, **options) for _ in range(2)]
            return loads[1]["cpu"]

    tokens = rig.manifests(1000)
    cpu = rig.alternate({"nginx": lambda: cpu_of(nginx(rig), constant=True),
                         "ours": lambda: cpu_of(rig.bootgate("--tokens", tokens))}, 3 * rig.rounds)
    yield Row("CPU for a new connection and its review", micros(cpu["ours"]), f"nginx {micros(cpu['nginx'])}",
              cpu["ours"] / cpu["nginx"], 0.7)


def builtin(rig):
    with rig.bootgate("--tokens", rig.manifests(1000)) as ours:
        cpu = against_api_server(rig, ours)
    yield Row("CPU for a grant", micros(cpu["ours"]), f"kube-apiserver {micros(cpu['api'])}", cpu["ours"] / cpu["api"])
