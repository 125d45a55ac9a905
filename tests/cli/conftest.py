"""The commands run in this process, against a strict EC2 on loopback and no one's cluster."""

import pytest
from click.testing import CliRunner

from sg_operator.cli.main import main
from tests.support.faults import FaultLayer
from tests.support.server import EC2Server
from tests.support.strict_ec2 import StrictEC2


@pytest.fixture
def ec2():
    return StrictEC2()


@pytest.fixture
def server(ec2):
    with EC2Server(FaultLayer(ec2)) as server:
        yield server
    assert server.faults.writes() == [], "the commands only read"


@pytest.fixture
def cli(server, tmp_path):
    """`cli("export", "--vpc-id", vpc)` gives click's result: exit_code, stdout and stderr."""
    variables = {"KUBECONFIG": str(tmp_path / "kubeconfig"), "AWS_PROFILE": None}
    runner = CliRunner(env=server.environment() | variables, catch_exceptions=False)
    return lambda *arguments, stdin=None: runner.invoke(main, list(map(str, arguments)), stdin)
