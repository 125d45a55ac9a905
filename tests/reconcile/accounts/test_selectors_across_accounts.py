"""A selector's matches may be in accounts that only a class reaches."""

import pytest

from tests.support.builders.specs import from_groups, ingress, selector, tcp
from tests.support.world import console

PAYMENTS = "222233334444"
ROLE = {"assumeRole": {"roleARN": f"arn:aws:iam::{PAYMENTS}:role/sg-operator"}}


@pytest.fixture
def world(make_world):
    return make_world(classes=True)


@pytest.mark.parametrize("into_the_sweep", [0, 0.01, 0.02])
def test_a_class_that_is_restored_during_a_sweep_loses_no_group(world, into_the_sweep):
    world.apply_class("pay", ROLE)
    world.apply("ledger", {"className": "pay"} | ingress(tcp(443)), labels={"tier": "ledger"})
    world.apply("web", {"className": "pay"} | ingress(from_groups(80, selector(tier="ledger"))))
    world.converge()
    world.run(400)
    group_id = world.group_id("ledger")
    world.operator.stop()
    world.api.classes.clear()
    world.restart()
    world.run(10)
    calls = len(world.calls)
    world.run_until(lambda: len(world.calls) > calls)
    world.run(world.calls[calls].time + 30 + into_the_sweep - world.now)

    world.apply_class("pay", ROLE)
    mark = world.faults.mark()
    world.run(100)
    assert world.faults.writes(since=mark) == []
    assert (world.group_id("ledger"), world.reason("ledger")) == (group_id, "Synced")


def test_a_partners_rule_goes_when_it_is_taken_out_from_beside_a_selector(world):
    world.ec2.peer(world.ec2.default_vpc_id(), world.ec2.default_vpc_id(account=PAYMENTS))
    partner = {"groupID": world.ec2.seed_group("partner", account=PAYMENTS).id, "userID": PAYMENTS}
    world.apply_class("default")
    world.apply("app", labels={"tier": "app"})
    world.apply("db", ingress(from_groups(5432, selector(tier="app"), partner)))
    world.converge()
    world.apply("db", ingress(from_groups(5432, selector(tier="app"))))
    world.converge()
    assert console.lines(world, "db") == {f"in tcp 5432 {world.group_id('app')}"}
