"""The sweep finds an object at rest exactly when a reconcile would write nothing."""

from tests.promises.checks.quiet import summary_of
from tests.promises.judge import manifest
from tests.promises.judge.verdicts import WrongSweep, require
from tests.promises.specs import name_of
from tests.promises.steps.stage import SWEEP, is_dry_run, targets_of
from tests.support.faults import OK
from tests.support.strict_ec2 import Rule

_RECONCILE_SECONDS = 3
_STRAY_RULE = Rule("ingress", "udp", 85, 85, "192.0.2.0/24")


def check_sweep(scenario):
    queued = _check_idle_sweep(scenario)
    _check_drift_is_found(scenario)
    _check_reconciles_agree(scenario, queued)


def _check_idle_sweep(scenario):
    """Return the keys that it queued."""
    world, scene = scenario.world, scenario.scene
    marks = _marks(world)
    scenario.sweeps.queued.clear()
    scenario.pass_time(SWEEP + 1)
    ec2_writes, api_writes = _writes(world, *marks)
    changes = [each for each in ec2_writes if each.code == OK] + api_writes
    require(not changes, 3, f"at rest, the operator {summary_of(changes, scene, scenario.scene)}")
    return set(scenario.sweeps.queued)


def _check_drift_is_found(scenario):
    """One sweep finds a stray rule in each group, whatever it remembers of the group."""
    scene, strays = scenario.scene, {}
    # A rule set reads its former targets at each sweep, and would report the change in passing.
    former = {i for body in scene.rule_sets.values() for i in body["status"].get("formerIDs", ())}
    for key, body in scene.objects.items():
        is_synced = manifest.is_enforced(body) and manifest.ready_of(body)["reason"] == "Synced"
        if is_synced and "keepRules" not in body["spec"] and body["status"]["id"] not in former:
            group = scene.group_of(key)
            [strays[key]] = scenario.ec2.add_rules(group.id, [_STRAY_RULE])
            scenario.note_tampering(group)
    if strays:
        scenario.pass_time(SWEEP + _RECONCILE_SECONDS)
    for key, stray in strays.items():
        if stray.id in scenario.scene.group_of(key).rules:
            raise WrongSweep(f"the sweep overlooked {stray} in the group of {key}")


def _check_reconciles_agree(scenario, queued):
    world, scene = scenario.world, scenario.scene
    marks = _marks(world)
    for name in map(name_of, scene.holders):
        scenario.edit(name, requests=scenario.drafts[name].requests + 1)
    scenario.pass_time(_RECONCILE_SECONDS)
    ec2_writes, api_writes = _writes(world, *marks)
    # Nothing changed while the sweep ran, so either it passed this over, or its reconcile did.
    if changes := [each for each in ec2_writes if each.code == OK] + api_writes:
        summary = summary_of(changes, scene, scenario.scene)
        raise WrongSweep(f"the sweep queued only {queued}, but reconciles {summary}")

    for key, body in scene.holders.items():
        group_id = body["status"].get("id")
        refused = [each for each in ec2_writes if group_id in targets_of(each)]
        sharers = {k for k, other in scene.holders.items() if other["status"].get("id") == group_id}
        if refused and not sharers & queued:  # a call does not tell which of them sent it
            raise WrongSweep(f"the sweep passed over {key}, but a reconcile sent {refused}")
        if key in queued and not refused and not _is_always_queued(body):
            raise WrongSweep(f"the sweep queued {key}, but a reconcile wrote nothing: {body}")


def _is_always_queued(body):
    """The other exception, a problem that came from a write's answer, ends before a rest."""
    return manifest.is_deleting(body) or "formerIDs" in body["status"]


def _marks(world):
    return world.faults.mark(), len(world.api.writes)


def _writes(world, ec2_mark, api_mark):
    sent = world.faults.writes(since=ec2_mark)
    return [each for each in sent if not is_dry_run(each)], world.api.writes[api_mark:]
