"""No churn: further sweeps and a restart write nothing."""

from tests.promises.judge.rest import has_unmet_rules
from tests.promises.judge.verdicts import require
from tests.promises.steps.stage import SWEEP, is_dry_run, targets_of
from tests.support.faults import OK


def check_quiet(scenario):
    world, scene = scenario.world, scenario.scene
    ec2_mark, api_mark = world.faults.mark(), len(world.api.writes)
    world.restart()
    scenario.pass_time(SWEEP + 1)
    # A group with a refused or held rule does not match its spec, so its retries do call EC2.
    waiting = {scene.group_of(key).id for key in scene.objects if has_unmet_rules(key, scene)}
    writes = [
        each
        for each in world.faults.writes(since=ec2_mark)
        if not is_dry_run(each) and (each.code == OK or waiting.isdisjoint(targets_of(each)))
    ]
    writes += world.api.writes[api_mark:]
    require(not writes, 3, f"at rest, the operator sent {writes}")
