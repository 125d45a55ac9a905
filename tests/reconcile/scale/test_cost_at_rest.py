"""What a fleet that already exists costs. The tests share one, and each leaves it at rest."""

import pytest

from tests.support.builders import fleet
from tests.support.strict_ec2 import Rule
from tests.support.world import CLUSTER, World, console

GROUPS = 300
SWEEP_SECONDS = 30
# 300 groups fill one page, and so do the rules of those whose turn it is.
ONE_SWEEP = {"DescribeSecurityGroups": 1, "DescribeSecurityGroupRules": 1}
# All rules are asked for by 200 IDs (2,200 rules) and 100 (1,100).
FIRST_SWEEP = ONE_SWEEP | {"DescribeSecurityGroupRules": 3 + 2}


@pytest.fixture(scope="module")
def settled_world():
    with World(consistency_window=2) as world:
        fleet.apply(world, GROUPS)
        world.converge()
        yield world


@pytest.fixture
def world(settled_world):
    """A sweep has just ended."""
    run_through_a_sweep(settled_world)
    return settled_world


def run_through_a_sweep(world):
    metrics, swept = world.operator.process.metrics, []
    metrics.swept = lambda **_: swept.append(world.now)
    world.run_until(lambda: swept, within=SWEEP_SECONDS + 5)
    world.run(5)  # for whatever it queued


def test_a_sweep_reads_pages_and_not_groups(world):
    """Reported in hashicorp/terraform-provider-aws#710."""
    mark, kubernetes_writes = world.faults.mark(), len(world.api.writes)
    run_through_a_sweep(world)
    assert fleet.actions(world, mark) == ONE_SWEEP
    assert world.api.writes[kubernetes_writes:] == []


def test_foreign_groups_add_nothing_to_a_sweep(world):
    rules = [Rule("ingress", "tcp", port, port, "10.0.0.0/8") for port in range(1, 11)]
    for n in range(1000):
        tags = {"sg-operator.dev/cluster": f"not-{CLUSTER}"} if n % 2 else {}
        world.ec2.seed_group(f"foreign-{n}", tags=tags, rules=rules)
    mark = world.faults.mark()
    run_through_a_sweep(world)
    assert fleet.actions(world, mark) == ONE_SWEEP


def test_a_sweep_queues_only_what_differs(world):
    console.open_port(world, "group-7", 22)
    drifted, mark = world.group_id("group-7"), world.faults.mark()
    run_through_a_sweep(world)
    calls = world.faults.calls(since=mark)
    assert console.actions(world.faults.writes(since=mark)) == ["RevokeSecurityGroupIngress"]
    assert all(each.mentions(drifted) for each in calls[sum(ONE_SWEEP.values()) :])


def test_one_edit_takes_two_writes_and_at_most_five_calls(world):
    edited = fleet.spec()
    edited["ingressRules"][0] |= {"fromPort": 80, "toPort": 80}
    mark = world.faults.mark()
    world.apply("group-0", edited)
    world.run(15)
    assert world.reason("group-0") == "Synced"
    assert console.actions(world.faults.writes(since=mark)) == [
        "AuthorizeSecurityGroupIngress",
        "RevokeSecurityGroupIngress",
    ]
    assert fleet.actions(world, mark).total() <= 5


def test_a_restart_costs_one_sweep_and_writes_nothing(world):
    mark, kubernetes_writes = world.faults.mark(), len(world.api.writes)
    world.restart()
    world.run(SWEEP_SECONDS - 1)
    assert fleet.actions(world, mark) == FIRST_SWEEP
    assert world.api.writes[kubernetes_writes:] == []
