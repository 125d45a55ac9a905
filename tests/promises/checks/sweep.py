"""The sweep finds an object at rest exactly when a reconcile would write nothing."""

from contextlib import contextmanager
from unittest import mock

from sg_operator.controller.queue import Queue
from tests.promises.judge.manifest import is_deleting
from tests.promises.judge.verdicts import WrongSweep, require
from tests.promises.specs import name_of
from tests.promises.steps.stage import SWEEP, is_dry_run, targets_of
from tests.support.faults import OK

_RECONCILE_SECONDS = 3


@contextmanager
def noting_sweeps():
    """A set that gains each object that a sweep queues, in operators that start from now on."""
    queued, add_if_idle = set(), Queue.add_if_idle

    def noted(queue, key, *arguments, **options):
        queued.add((key.namespace, key.name))
        return add_if_idle(queue, key, *arguments, **options)

    with mock.patch.object(Queue, "add_if_idle", noted):
        yield queued


def check_sweep(scenario):
    world, scene = scenario.world, scenario.scene
    marks = _marks(world)
    scenario.queued.clear()
    scenario.pass_time(SWEEP + 1)
    queued = set(scenario.queued)
    ec2_writes, api_writes = _writes(world, *marks)
    changes = [each for each in ec2_writes if each.code == OK] + api_writes
    require(not changes, 3, f"at rest, the operator sent {changes}")

    marks = _marks(world)
    for name in map(name_of, scene.objects):
        scenario.edit(name, requests=scenario.drafts[name].requests + 1)
    scenario.pass_time(_RECONCILE_SECONDS)
    ec2_writes, api_writes = _writes(world, *marks)
    # Nothing changed while the sweep ran, so either it passed this over, or its reconcile did.
    if changes := [each for each in ec2_writes if each.code == OK] + api_writes:
        raise WrongSweep(f"the sweep queued only {queued}, but reconciles sent {changes}")

    for key, body in scene.objects.items():
        refused = [each for each in ec2_writes if body["status"].get("id") in targets_of(each)]
        if refused and key not in queued:
            raise WrongSweep(f"the sweep passed over {key}, but a reconcile sent {refused}")
        if key in queued and not refused and not _is_always_queued(body):
            raise WrongSweep(f"the sweep queued {key}, but a reconcile wrote nothing: {body}")


def _is_always_queued(body):
    """The other exception, a problem that came from a write's answer, ends before a rest."""
    return is_deleting(body)


def _marks(world):
    return world.faults.mark(), len(world.api.writes)


def _writes(world, ec2_mark, api_mark):
    sent = world.faults.writes(since=ec2_mark)
    return [each for each in sent if not is_dry_run(each)], world.api.writes[api_mark:]
