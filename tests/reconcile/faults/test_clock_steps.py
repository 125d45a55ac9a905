"""The wall clock steps, and the process's own waits do not notice."""

import pytest

from tests.support.builders.specs import ingress, ranges, tcp
from tests.support.world import Mishap, console

STEPS = pytest.mark.parametrize("step", [360, -3600])


@pytest.fixture
def world(world):
    world.run(400)
    return world


@STEPS
def test_a_new_group_that_reads_do_not_show_yet_is_still_deleted(world, step):
    world.lag(20)
    world.apply("web")
    world.run_until(lambda: world.group_id("web"))
    world.clock_error = step
    world.delete("web")
    world.converge(within=120)
    assert console.group_ids(world) == []


@STEPS
def test_an_unanswered_create_is_waited_for(world, step):
    def step_and_delete():
        world.clock_error = step
        world.delete("web")

    world.lag(20)
    world.inject(Mishap.LOST_REPLY, "CreateSecurityGroup", then=step_and_delete)
    world.apply("web")
    world.converge(within=120)
    assert console.group_ids(world) == []


@STEPS
def test_a_revert_leaves_no_gap(world, step):
    whole = ingress(tcp(443, **ranges("10.0.0.0/8")))
    world.apply("web", whole)
    world.converge()
    world.run(400)
    world.lag(20)
    gaps = console.gaps(world, "web", "in tcp 443 10.0.0.0/8", "in tcp 443 10.0.0.0/9")
    world.apply("web", ingress(tcp(443, **ranges("10.0.0.0/9", "10.128.0.0/9"))))
    world.run(2)
    world.clock_error = step
    world.apply("web", whole)
    world.settle()
    assert (gaps, console.lines(world, "web")) == ([], {"in tcp 443 10.0.0.0/8"})


def test_a_step_back_does_not_delay_the_replacement_of_a_deleted_group(world):
    world.apply("web")
    world.converge()
    world.clock_error = -3600
    world.ec2.remove_group(world.group_id("web"))
    world.run_until(lambda: console.group_ids(world), within=400)
