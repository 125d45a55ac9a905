"""One cluster per pytest worker, with one operator at a time; one namespace per test."""

import secrets
from contextlib import ExitStack
from functools import cache

import pytest

from e2e.stack.cluster import Cluster
from e2e.stack.ec2 import InterruptibleEC2
from e2e.stack.operator import VALUES, Operator, log_path
from tests.support.faults import FaultLayer
from tests.support.moto_ec2 import MotoEC2
from tests.support.server import EC2Server
from tests.support.strict_ec2 import StrictEC2

_WITH_FINALIZERS = "securitygroups,securitygrouprulesets"
_LOG = pytest.StashKey()


def pytest_configure(config):
    config.addinivalue_line("markers", "strict_ec2: use the strict EC2 in place of moto")
    config.addinivalue_line("markers", "chart_values(**values): the shared operator's settings")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A running API server with the chart installed."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.install_chart(VALUES)
        yield cluster


@pytest.fixture(scope="session")
def shared_ec2():
    with EC2Server(FaultLayer(MotoEC2())) as server:
        yield server


@pytest.fixture(scope="session")
def shared_strict_ec2():
    with InterruptibleEC2(FaultLayer(StrictEC2())) as server:
        yield server


@pytest.fixture(scope="session")
def shared_operators(cluster):
    """Gives the same operator to all who ask for the same EC2 and chart values."""
    with ExitStack() as cleanup:

        @cache
        def shared(ec2, **values):
            operator = Operator(cluster, ec2, values=values)
            cleanup.callback(operator.close)
            return operator

        yield shared


@pytest.fixture
def ec2(request):
    """The shared moto, or the shared strict EC2. Its faults are lifted after the test."""
    strict = request.node.get_closest_marker("strict_ec2")
    server = request.getfixturevalue("shared_strict_ec2" if strict else "shared_ec2")
    yield server
    server.faults.lift_all()


@pytest.fixture
def operator(request, cluster, shared_operators, ec2):
    """The shared operator, running. A test may leave it stopped."""
    marker = request.node.get_closest_marker("chart_values")
    operator = shared_operators(ec2, **(marker.kwargs if marker else {}))
    cluster.install_chart(operator.values)
    return operator.start()


@pytest.fixture
def own_operator(cluster, ec2):
    """Make an operator that takes the shared one's place for this test, once it is started.

    It takes Operator's arguments: `own_operator(values={"defaultVpcId": vpc}).start()`.
    """
    with ExitStack() as cleanup:

        def make(ec2=ec2, **options):
            operator = Operator(cluster, ec2, **options)
            cleanup.callback(operator.close)
            return operator

        yield make


@pytest.fixture
def namespace(cluster):
    """The name of a new namespace. Its objects go afterwards, so no later operator sees them."""
    name = f"test-{secrets.token_hex(4)}"
    cluster.kubectl("create", "namespace", name)
    yield name

    scope = f"--namespace={name}"
    if cluster.operator and cluster.operator.running:
        cluster.operator.ec2.faults.lift_all()
        wait = "--timeout=10s"
    else:
        wait = "--wait=false"
    cluster.kubectl("delete", _WITH_FINALIZERS, "--all", scope, wait, check=False)
    cluster.kubectl("delete", "addresssets", "--all", scope, check=False)
    if left := cluster.kubectl("get", _WITH_FINALIZERS, scope, "--output=name").stdout.split():
        release = '--patch={"metadata": {"finalizers": null}}'
        cluster.kubectl("patch", *left, scope, "--type=merge", release, check=False)


@pytest.fixture(autouse=True)
def _mark_operator_log(request):
    if "cluster" in request.fixturenames:
        path = log_path(request.getfixturevalue("cluster"))
        path.touch()
        request.node.stash[_LOG] = path, path.stat().st_size


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Attach what the operator logged during a test to its failure."""
    report = yield
    if report.failed and _LOG in item.stash:
        path, start = item.stash[_LOG]
        report.sections.append(("operator log", path.read_bytes()[start:].decode(errors="replace")))
    return report
