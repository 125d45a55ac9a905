"""No churn: further sweeps and a restart write nothing."""

from tests.promises.judge.rest import groups_with_unmet_rules
from tests.promises.judge.verdicts import require
from tests.promises.steps.stage import WINDOW, is_dry_run, targets_of
from tests.support.faults import OK


def check_quiet(scenario):
    world, scene = scenario.world, scenario.scene
    ec2_mark, api_mark = world.faults.mark(), len(world.api.writes)
    world.restart()
    scenario.pass_time(WINDOW + 1)  # which has a sweep, and ends the doubts of a new process
    # A group with a refused or held rule does not match its spec, so its retries do call EC2.
    waiting = groups_with_unmet_rules(scene)
    writes = [
        each
        for each in world.faults.writes(since=ec2_mark)
        if not is_dry_run(each) and (each.code == OK or waiting.isdisjoint(targets_of(each)))
    ]
    writes += world.api.writes[api_mark:]
    require(not writes, 3, f"at rest, the operator {summary_of(writes, scene, scenario.scene)}")


def summary_of(writes, before, after):
    """A write of a status is long, so it is told by the fields that it changed."""
    changed = {
        (key, name): (old.get(name), new.get(name))
        for key in before.holders.keys() & after.holders.keys()
        for old, new in [(before.holders[key]["status"], after.holders[key]["status"])]
        for name in old.keys() | new.keys()
        if old.get(name) != new.get(name)
    }
    return f"changed {changed}" if changed else f"sent {writes}"
