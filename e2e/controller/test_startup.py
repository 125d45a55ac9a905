"""An operator that cannot work exits at once, with the cause on one line."""

import pytest

from e2e.stack.cluster import Cluster
from e2e.stack.loopback import ReservedPort
from e2e.stack.operator import EXECUTABLE
from e2e.stack.process import Process, isolated_environment


@pytest.fixture
def cause_of_exit(ec2, tmp_path):
    """Run the operator against a cluster, without some variables, and return all that it says."""
    port = ReservedPort()

    def run(cluster, *, without=()):
        environment = isolated_environment(tmp_path) | ec2.environment()
        environment["KUBECONFIG"] = str(cluster.kubeconfig)
        for name in without:
            del environment[name]
        command = [EXECUTABLE, "run", "--cluster-name=startup", f"--listen={port.address}"]
        process = Process(command, environment, tmp_path / "sg-operator.log")
        try:
            assert process.wait(timeout=30) > 0
        finally:
            process.kill()
        assert "Traceback" not in process.log
        assert len(process.log.splitlines()) == 1, process.log
        return process.log

    yield run
    port.release()


@pytest.fixture(scope="module")
def empty_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("empty-cluster")) as cluster:
        yield cluster


def test_without_credentials(cause_of_exit, cluster):
    cause = cause_of_exit(cluster, without=["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])

    assert "credentials" in cause


def test_without_a_region(cause_of_exit, cluster):
    assert "AWS_REGION" in cause_of_exit(cluster, without=["AWS_REGION"])


def test_without_the_crd(cause_of_exit, empty_cluster):
    empty_cluster.start_api_server()

    assert "CRD" in cause_of_exit(empty_cluster)


def test_without_an_api_server(cause_of_exit, empty_cluster):
    empty_cluster.stop_api_server()

    cause = cause_of_exit(empty_cluster)

    assert "API server" in cause
    assert empty_cluster.url.removeprefix("https://") in cause
