"""Fixtures for the tests that drive whole programs."""
import contextlib
import resource

import pytest

pytest.register_assert_rewrite("harness")

from harness.bootgate import Bootgate  # noqa: E402
from harness.kubernetes import Cluster, Etcd  # noqa: E402
from harness.objects import TOKEN, token_secret, write  # noqa: E402
from harness.pki import Authority  # noqa: E402
from harness.scripted import ScriptedApi  # noqa: E402


def pytest_configure():
    # A scripted fleet holds a socket for each cluster.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))


@pytest.fixture
def stack():
    """Stops what a test started, in reverse order."""
    with contextlib.ExitStack() as exits:
        yield exits


@pytest.fixture
def ca(tmp_path):
    """The authority behind bootgate's serving certificate and its callers."""
    return Authority(tmp_path / "ca")


@pytest.fixture
def api(stack, tmp_path):
    return stack.enter_context(ScriptedApi(tmp_path / "api"))


@pytest.fixture
def serve(stack, tmp_path):
    """Starts `bootgate serve` with the given flags. It must exit cleanly when the test ends."""
    return lambda *flags, **options: stack.enter_context(Bootgate(tmp_path, *flags, **options))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real cluster with the built-in authenticator on, shared by one module. Give that module an xdist_group."""
    folder = tmp_path_factory.mktemp("cluster")
    with Etcd(folder) as etcd, Cluster(folder, etcd, bootstrap_auth=True) as started:
        yield started.wait()


@pytest.fixture
def manifest(tmp_path):
    """A file for --tokens that grants objects.TOKEN."""
    return write(tmp_path / "tokens.yaml", token_secret(TOKEN))
