"""Commands, run against the world's EC2."""

import json
from unittest.mock import patch

from click.testing import CliRunner

from sg_operator.cli.main import main
from tests.support.faults import TESTER_KEY
from tests.support.server import REGION
from tests.support.world.aws import Session
from tests.support.world.world import CLUSTER


def run(world, *arguments, manifests=None, key=TESTER_KEY):
    """`manifests` go to standard input. Another `key` meets faults and IAM, and is counted."""
    session = Session(REGION, lambda _, send, access_key=key: send(world.faults, access_key))
    with (
        patch("sg_operator.cli.remote.account.default_session", lambda: session),
        patch("sg_operator.cli.files.manifests.datetime", now=lambda _: world.clock()),
    ):
        given = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        return CliRunner().invoke(main, arguments, input=given, catch_exceptions=False)


def plan(world, manifests, *flags, key=TESTER_KEY):
    arguments = "plan", "--cluster-name", CLUSTER, "-f", "-", *flags
    return run(world, *arguments, manifests=manifests, key=key)


def plan_json(world, manifests, *flags):
    return json.loads(plan(world, manifests, "-o", "json", *flags).stdout)
