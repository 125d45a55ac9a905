"""A running process whose credentials start to resolve to another account."""

import pytest

from e2e.support.specs import ingress, tcp
from tests.support.server import OPERATOR_KEY
from tests.support.strict_ec2 import ACCOUNT
from tests.support.world import Mishap, console

ELSEWHERE = "999999999999"


@pytest.mark.parametrize("deleted", [False, True])
def test_a_group_is_not_taken_for_absent_in_another_account(world, deleted):
    world.apply("web", ingress(tcp(443)))
    world.converge()
    world.run(400)
    group_id, rules, mark = world.group_id("web"), console.rules(world, "web"), world.faults.mark()

    world.ec2.accounts = {OPERATOR_KEY: ELSEWHERE}
    if deleted:
        world.delete("web")
    assert f"belongs in account {ACCOUNT}" in world.wait_for("web", "AWSError")
    world.run(400)
    assert world.group_id("web") == group_id
    assert world.faults.writes(since=mark) == []

    world.ec2.accounts = {}
    world.converge()
    assert console.group_ids(world) == ([] if deleted else [group_id])
    assert deleted or console.rules(world, "web") == rules


def test_an_unanswered_create_is_not_given_up_in_another_account(world):
    def swap():
        world.ec2.accounts = {OPERATOR_KEY: ELSEWHERE}
        world.delete("web")

    world.inject(Mishap.LOST_REPLY, "CreateSecurityGroup", then=swap)
    world.apply("web")
    world.run(900)
    assert f"belongs in account {ACCOUNT}" in world.message("web")
    world.ec2.accounts = {}
    world.converge()
    assert console.group_ids(world) == []
