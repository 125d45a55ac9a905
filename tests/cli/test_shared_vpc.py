"""The commands, in a VPC where another account has groups with our names and our tags."""

import json

import pytest

from sg_operator.model.base.names import API_VERSION, KIND
from sg_operator.model.live import Owner
from tests.support.builders.specs import from_groups, ingress
from tests.support.strict_ec2 import Rule

PARTICIPANT = "444455556666"


@pytest.fixture
def theirs(ec2):
    ec2.share_vpc(vpc := ec2.default_vpc_id(), PARTICIPANT)
    return lambda name, **more: ec2.seed_group(name, vpc, account=PARTICIPANT, **more).id


def manifests(**specs):
    items = [
        {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": name}, "spec": spec}
        for name, spec in specs.items()
    ]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def plan(cli, spec):
    return cli("plan", "--cluster-name", "test", "-f", "-", stdin=manifests(web=spec))


@pytest.mark.parametrize("user_id", [{}, {"userID": PARTICIPANT}])
def test_plan_resolves_a_name_in_the_right_account(ec2, cli, theirs, user_id):
    ids = [ec2.seed_group("bastion").id, theirs("bastion")]
    if user_id:
        ids.reverse()
    output = plan(cli, ingress(from_groups(22, {"groupName": "bastion"} | user_id))).stdout
    assert [each in output for each in ids] == [True, False]


@pytest.mark.parametrize("adopt", [{}, {"adopt": {"byName": True}, "mode": "Enforce"}])
@pytest.mark.parametrize("tags", [{}, Owner("test", "default", "web").tags])
def test_plan_creates_a_group_beside_another_accounts(cli, theirs, adopt, tags):
    other = theirs("web", tags=tags)
    result = plan(cli, {"name": "web"} | adopt)
    assert (result.exit_code, other in result.output) == (2, False)


def test_plan_refuses_to_adopt_another_accounts_group(cli, theirs):
    result = plan(cli, {"adopt": {"groupID": theirs("web")}, "mode": "Enforce"})
    assert (result.exit_code, "GroupNotFound" in result.output) == (1, True)


def test_a_live_graph_says_whose_group_it_is(ec2, cli, theirs):
    other = theirs("bastion")
    ours = ec2.seed_group("bastion", rules=[Rule("ingress", "tcp", 22, 22, other)]).id
    drawn = cli("graph", "--group-id", ours, "-o", "dot").stdout
    assert f'"bastion ({ours})"' in drawn
    assert f'"bastion ({other}, account {PARTICIPANT})"' in drawn


def test_a_graph_of_files_does_not_take_another_accounts_name_for_a_manifest(cli):
    web = ingress(from_groups(22, {"groupName": "bastion", "userID": PARTICIPANT}))
    result = cli("graph", "-f", "-", stdin=manifests(web=web, bastion={"name": "bastion"}))
    assert f"of account {PARTICIPANT}" in result.stdout
