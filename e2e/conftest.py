"""One cluster, one EC2 and one operator per pytest worker; one namespace per test."""

import secrets
from contextlib import ExitStack

import pytest

from e2e.stack.cluster import Cluster
from e2e.stack.operator import VALUES, Operator, log_path
from tests.support.faults import FaultLayer
from tests.support.moto_ec2 import MotoEC2
from tests.support.server import EC2Server

_LOG = pytest.StashKey()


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
def shared_operator(cluster, shared_ec2):
    operator = Operator(cluster, shared_ec2)
    yield operator
    operator.close()


@pytest.fixture
def ec2(shared_ec2):
    """The shared EC2 server. Its faults are lifted after the test."""
    yield shared_ec2
    shared_ec2.faults.lift_all()


@pytest.fixture
def operator(cluster, shared_operator, ec2):
    """The shared operator, running. A test may leave it stopped."""
    cluster.install_chart(shared_operator.values)
    return shared_operator.start()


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
    cluster.kubectl("delete", "securitygroups", "--all", scope, wait, check=False)
    if left := cluster.kubectl("get", "securitygroups", scope, "--output=name").stdout.split():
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
