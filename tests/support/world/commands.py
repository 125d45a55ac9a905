"""Commands, run against the world's EC2."""

import json
from unittest.mock import patch

from click.testing import CliRunner

from sg_operator.cli.commands.plan import plan
from tests.support.faults import TESTER_KEY
from tests.support.server import REGION
from tests.support.world.aws import Session
from tests.support.world.world import CLUSTER


def plan_json(world, manifests):
    session = Session(REGION, lambda _, send: send(world.faults, TESTER_KEY))
    with patch("sg_operator.cli.remote.live.default_session", lambda: session):
        result = CliRunner().invoke(
            plan,
            ["--cluster-name", CLUSTER, "-f", "-", "-o", "json"],
            input=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}),
            catch_exceptions=False,
        )
    return json.loads(result.stdout)
