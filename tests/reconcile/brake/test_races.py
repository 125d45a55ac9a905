"""What comes between a push, its judgement and its approval lets no cut through."""

import pytest

from tests.reconcile.brake.test_brake import approve, open_ports, ports
from tests.support.builders.specs import OFFICE, from_groups, from_sets, ingress, ranges, rule
from tests.support.world import console

RANGES = [f"10.{each}.0.0/16" for each in range(6)]


@pytest.fixture
def world(make_world):
    return make_world(removal_budget=2)


def count(world):
    return len(console.group(world, "web").rules)


@pytest.mark.parametrize("gap", [0, 0.01, 0.06, 0.2])
def test_an_approval_does_not_cover_a_set_that_is_emptied_just_after_it(world, gap):
    world.apply_set("office", *RANGES)
    world.apply("web", ingress(from_sets(443, "office")))
    world.settle()
    approve(world)
    world.run(gap)
    world.apply_set("office")
    world.run(100)
    assert (count(world), world.reason("web")) == (6, "ApprovalRequired")


def test_a_stopped_cut_outlasts_a_restart_whose_first_read_lacks_the_rules(world):
    world.apply("web", ports(1))
    world.settle()
    world.lag(10)
    world.apply("web", ports(1, 2, 3, 4))
    world.run(1)
    world.apply("web", ports(1))
    world.wait_for("web", "ApprovalRequired", within=3)
    world.restart(removal_budget=10)
    world.run(400)
    assert (count(world), world.reason("web")) == (4, "ApprovalRequired")


def test_rules_that_a_kill_kept_out_of_status_do_not_pass_for_drift(world):
    world.apply_set("office", RANGES[0])
    world.apply("web", ingress(from_sets(443, "office")))
    world.settle()
    world.apply_set("office", *RANGES)
    world.run_until(lambda: count(world) == 6)
    world.operator.stop()
    world.apply_set("office", RANGES[0])
    world.restart()
    world.run(100)
    assert count(world) == 6


def test_cuts_in_a_group_that_has_gone_leave_the_budget(world):
    old, new = (world.ec2.seed_group(name).id for name in ("old", "new"))
    world.apply_rules("more", old, ports(1, 2, 3))
    world.apply("web", ports(1, 2))
    world.converge()
    world.apply_rules("more", new, ports(1, 2, 3))
    world.wait_for_rules("more", "ApprovalRequired")
    world.client.delete_security_group(GroupId=old)
    world.run(1500)
    world.apply("web", ports(1))
    world.run(100)
    assert (world.rules_status("more").get("cuts"), open_ports(world)) == (None, [1])


def test_a_blocked_deletion_is_judged_again_when_its_group_grows(world):
    world.apply("web")
    world.settle()
    world.apply("db", ingress(from_groups(1, {"groupID": world.group_id("web")})))
    world.settle()
    world.delete("web")
    world.wait_for("web", "DeletionBlocked")
    world.apply("web", ports(1, 2, 3, 4, 5))
    world.run(700)
    world.apply("db")
    world.run(200)
    assert (count(world), world.reason("web")) == (5, "ApprovalRequired")


def test_a_rule_that_expires_is_no_cover(world):
    world.apply("web", ports(1, 2, 3))
    world.settle()
    world.apply("web", ingress(rule("tcp", 0, 9, **ranges(OFFICE), expiresAt=world.time_in(60))))
    world.run(200)
    assert open_ports(world) == [1, 2, 3]
