"""An edit that arrives while a create is under way makes the operator forget nothing about it."""

import pytest

from tests.support.builders.specs import OFFICE, from_groups, ingress, selector, tcp
from tests.support.world import Mishap, console

CREATE = "CreateSecurityGroup"
WEB = {"tier": "web"}


@pytest.fixture
def world(make_world):
    world = make_world(consistency_window=20, drift_interval=300)
    world.operator.watch_delay = 0  # so that it hears of an edit before EC2's reply arrives
    return world


@pytest.mark.parametrize("mishap", [Mishap.LOST_REPLY, Mishap.ERROR], ids=lambda each: each.value)
def test_the_edit_is_applied_to_the_one_group(world, mishap):
    world.inject(mishap, CREATE, then=lambda: world.apply("db", ingress(tcp(22))))
    world.apply("db", ingress(tcp(443)))
    world.converge()
    assert console.group_ids(world) == [world.group_id("db")]
    assert console.lines(world, "db") == {f"in tcp 22 {OFFICE}"}


@pytest.mark.parametrize(
    "peer_changes",
    [False, True],
    ids=["alone", "as a peer changes"],
)
def test_a_rename_during_a_late_create_whose_reply_is_lost_makes_no_second_group(
    world, peer_changes
):
    """The intent in status is old by then, so only the process knows of the latest try."""
    spec = ingress(from_groups(5432, selector(**WEB)))
    world.apply("web")
    world.converge()
    world.lag(19)
    with world.faults.fail(CREATE, "Unavailable") as failure:
        world.apply("db", spec | {"name": "first"})
        world.run_until(lambda: failure.hits == 5)  # the next try is some seconds away
        world.run(1)

    def rename():
        world.apply("db", spec | {"name": "second"})
        if peer_changes:
            world.apply("web", labels=WEB)

    lost = world.inject(Mishap.LOST_REPLY, CREATE, then=rename)
    world.run_until(lambda: lost.hits)
    for number in range(15):  # each annotation brings another look, at every age of the create
        world.run(2)
        world.apply("db", spec | {"name": "second"}, annotations={"look": str(number)})
    world.run(5)
    assert {each.name for each in console.groups(world)} & {"first", "second"} == {"first"}
    assert world.reason("db") == "ImmutableFieldChanged"
