"""A temporary SSH rule, and how to watch it go."""

from tests.support.builders.specs import OFFICE, ranges, rule, tcp, until
from tests.support.world import console

SSH = f"in tcp 22 {OFFICE}"
REVERSED = rule("tcp", ports=["8100-8000"], **ranges(OFFICE))  # makes a spec invalid


def grant(world, seconds=600):
    return until(tcp(22), world.time_in(seconds))


def assert_goes_at(world, group_id, time, line=SSH):
    world.run(time - 0.5 - world.now)
    assert line in console.rules_in(world, group_id)
    world.run(2.5)
    assert line not in console.rules_in(world, group_id)


def overdue(world):
    return world.operator.process.metrics.registry.get_sample_value("sg_operator_overdue_rules")
