"""A paused object is only observed, and its deletion waits."""

import pytest

from tests.support.builders.legacy import MATCHING, PAUSED, ports, written
from tests.support.builders.specs import ingress, tcp
from tests.support.world import console


@pytest.fixture
def world(world):
    world.apply("web", MATCHING)
    world.converge()
    world.settle()
    return world


@pytest.fixture(params=["sg-operator.dev/paused", "--paused"])
def switch(request):
    return request.param


@pytest.fixture
def pause(world, switch):
    def set_paused(paused):
        if switch == "--paused":
            world.restart(paused=paused)
        else:
            world.apply("web", world.get("web")["spec"], annotations=PAUSED if paused else {})
        world.run(1)

    return set_paused


def test_an_emergency_rule_stays_while_paused_and_goes_at_once_after(world, pause, switch):
    """As reported in aws-controllers-k8s/community#1905."""
    mark = world.faults.mark()
    pause(True)
    assert world.reason("web") == "Synced"
    console.open_port(world, "web", 23)
    assert switch in world.wait_for("web", "ChangesPending", within=31)
    assert world.status("web")["pendingChanges"] == ["remove ingress tcp 23 from 0.0.0.0/0"]
    world.settle()
    stored = len(world.api.writes)
    world.restart()
    world.run(400)
    assert written(world, mark) == set()
    assert world.api.writes[stored:] == []

    pause(False)
    assert ports(world, world.group_id("web")) == [22, 443]
    assert world.reason("web") == "Synced"
    assert "pendingChanges" not in world.status("web")


def test_an_edit_waits(world, pause):
    pause(True)
    world.apply("web", ingress(tcp(80)))
    world.wait_for("web", "ChangesPending")
    assert ports(world, world.group_id("web")) == [22, 443]
    pause(False)
    assert ports(world, world.group_id("web")) == [80]


def test_a_deletion_waits(world, pause, switch):
    mark = world.faults.mark()
    pause(True)
    world.delete("web")
    assert switch in world.wait_for("web", "DeletionBlocked")
    world.run(400)
    assert written(world, mark) == set()
    pause(False)
    assert (world.get("web"), console.groups(world)) == (None, [])


def test_a_group_deleted_in_ec2_is_created_again_only_after_the_pause(world, pause):
    pause(True)
    world.ec2.remove_group(world.group_id("web"))
    world.wait_for("web", "ChangesPending")
    assert console.groups(world) == []
    pause(False)
    world.converge()
    assert ports(world, world.group_id("web")) == [22, 443]


def test_a_value_that_is_neither_true_nor_false_pauses_and_is_reported(world):
    mark = world.faults.mark()
    world.apply("web", MATCHING, annotations={"sg-operator.dev/paused": "yes"})
    assert 'write "true" or "false"' in world.wait_for("web", "InvalidSpec")
    console.open_port(world, "web", 23)
    world.run(65)
    world.delete("web")
    world.wait_for("web", "DeletionBlocked")
    assert written(world, mark) == set()


def test_a_requested_reconcile_does_not_wait_for_the_sweep(world):
    world.restart(drift_interval=3600)
    world.run(5)
    for moment in ("1", "2"):
        console.open_port(world, "web", 23)
        world.apply("web", MATCHING, annotations={"sg-operator.dev/reconcile-requested-at": moment})
        world.run(1)
        assert ports(world, world.group_id("web")) == [22, 443]
