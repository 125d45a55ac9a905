"""What Observe and `plan` say is what Enforce then does."""

from collections import Counter

from tests.promises.judge import manifest
from tests.promises.judge.changes import changes_foretold, changes_made
from tests.promises.judge.reading import Reading
from tests.promises.judge.standing import standing_of
from tests.promises.judge.verdicts import WrongPreview
from tests.promises.specs import name_of
from tests.promises.steps.stage import SWEEP
from tests.support.world import rollout
from tests.support.world.commands import plan_json

_QUIET_SECONDS = 3
_PATIENCE_SECONDS = 120
_APPROVALS = 3  # one cut can lead to another, which the brake stops in its turn


def check_previews(scenario):
    """Enforced objects have nothing pending. Each of the others is enforced for a moment."""
    scene = scenario.scene
    previews = _previews(scenario, scene)
    for key, body in scene.objects.items():
        if manifest.is_enforced(body):
            _compare(key, previews, scene, scene)
    for key, body in scene.rule_sets.items():
        is_at_rest = manifest.is_enforced(body) and not manifest.is_deleting(body)
        pending = is_at_rest and previews.get("plan", {}).get(key)
        if pending and not _is_beyond_plan(key, scene):
            raise WrongPreview(f"of the rule set {key}, which is at rest, plan said {pending}")
    for key in sorted(k for k, body in scene.objects.items() if not manifest.is_enforced(body)):
        if scenario.scene.groups != scene.groups:
            # An earlier one may have taken this one's group, which only a sweep would tell it.
            scenario.settle(SWEEP + 1, _PATIENCE_SECONDS)
        before = scenario.scene
        if key in before.objects and not manifest.is_deleting(before.objects[key]):
            previews = previews if before == scene else _previews(scenario, before)
            _compare(key, previews, before, _enforce_briefly(scenario, name_of(key)))


def check_next_step(scenario, edit):
    """From rest, `plan --base` of an edit says all that the operator then does, to every group.

    Return whether the two could be compared.
    """
    world, before = scenario.world, scenario.scene
    world.operator.stop()
    edit()
    after, groups, said = scenario.scene, world.ec2.groups(), None
    staying = [body for body in after.holders.values() if not manifest.is_deleting(body)]
    is_plannable = staying and _has_every_class(before) and _has_every_class(after)
    if is_plannable and not any(_is_beyond_plan(key, after) for key in after.holders):
        base = _files(before, before.holders.values())
        said = rollout.plan(world, base, _files(after, staying))
    world.restart()
    _let_the_operator_finish(scenario, SWEEP + 1)
    if not (said and said["account"]):
        return False
    foretold, made = Counter(rollout.foretold(said, groups)), Counter(rollout.made(world, groups))
    if foretold != made:
        raise WrongPreview(f"plan --base alone said {[*foretold - made]}, not {[*made - foretold]}")
    return True


def _is_beyond_plan(key, scene):
    """`plan` takes an orphan to have an object elsewhere, and an unknown prefix list to exist."""
    reading = Reading(key, scene, "sg-own")
    return (
        reading.refers_to_orphan or reading.unknown_prefix_lists or _may_target_orphan(key, scene)
    )


def _may_target_orphan(key, scene):
    """Whether a rule set's target may be an orphan that only its object could open to it."""
    if (target := scene.holders[key]["spec"].get("target")) is None:
        return False
    orphans = set(filter(None, map(scene.key_of, scene.groups.values()))) - scene.objects.keys()
    if named := target.get("groupRef", {}).get("from"):
        return (named.get("namespace", key[0]), named["name"]) in orphans
    return any(namespace != key[0] for namespace, _ in orphans)


def _let_the_operator_finish(scenario, quiet):
    scenario.settle(quiet, _PATIENCE_SECONDS)
    for _ in range(_APPROVALS):
        if scenario.approve_stopped_cuts():
            scenario.settle(quiet, _PATIENCE_SECONDS)


def _enforce_briefly(scenario, name):
    draft = scenario.drafts[name]
    scenario.edit(name, observe=False, paused=False)
    _let_the_operator_finish(scenario, _QUIET_SECONDS)
    enforced = scenario.scene
    scenario.edit(name, observe=draft.observe, paused=draft.paused)
    scenario.settle(_QUIET_SECONDS, _PATIENCE_SECONDS)
    return enforced


def _compare(key, previews, before, after):
    if manifest.is_deleting(before.objects[key]) or before.groups.keys() - after.groups.keys():
        return  # a deletion, its own or one that its rules held up, is no part of a preview
    reading = Reading(key, before, "sg-own")
    if reading.unknown_prefix_lists:
        return  # a preview does not ask whether EC2 would accept a change
    group = after.group_of(key)
    earlier = group and before.groups.get(group.id)
    made = changes_made(earlier, group)
    for source, lines in previews.items():
        said, done = changes_foretold(lines.get(key, ()), earlier), made
        if source != "status" and reading.refers_to_orphan:
            continue  # `plan` takes ownership tags to mean an object that is not in its files
        if source != "status" and earlier:  # `plan` takes a rule set outside its files to exist
            done = done - _removals_for_absent_rule_sets(earlier, before)
        if source == "plan without status":
            if _some_group_lost_its_tags(before) or _only_status_knows(key, before):
                continue
            if reading.is_unresolved:  # it may have come with a removal, which it would then hold
                done = {line for line in done if line in said or not line.startswith("remove ")}
            said, done = _without_tag_removals(said, group), _without_tag_removals(done, group)
        if said != done:
            raise WrongPreview(f"of {key}, {source} alone said {said - done}, not {done - said}")


def _some_group_lost_its_tags(scene):
    owners = {key: e["status"] for key, e in scene.objects.items() if e["status"].get("owned")}
    return any(scene.group_of(key) is None for key in owners)


def _removals_for_absent_rule_sets(group, scene):
    left = (entry for entry in group.rules.values() if entry.maker not in (None, *scene.rule_sets))
    return {f"remove {entry.permission.words}" for entry in left}


def _only_status_knows(key, scene):
    """An unfinished adoption, a declared rule with no tag, or the name of a lost group.

    Also that an object, which this one may refer to, has a group but was never let into its class,
    or that a rule set which has lost its target shares rules here.
    """
    banned = (each for each in scene.objects if not scene.terms_of(each).admit)
    if any(scene.group_of(e) and "className" not in scene.objects[e]["status"] for e in banned):
        return True
    status, group = scene.objects[key]["status"], scene.group_of(key)
    if group is None:
        return "name" in status and "id" not in status
    for its_key, rule_set in scene.rule_sets.items():
        if rule_set["status"].get("id") == group.id and standing_of(its_key, scene).group != group:
            return True
    declared = {e["securityGroupRuleID"] for e in status.get("rules", ()) if e.get("declared")}
    untagged = {rule_id for rule_id, entry in group.rules.items() if not entry.managed}
    return status.get("adoption") == "Pending" or bool(declared & untagged)


def _without_tag_removals(lines, group):
    reset_name = group and f"tag Name={group.name}"
    return {each for each in lines if not each.startswith("untag ") and each != reset_name}


def _previews(scenario, scene):
    """The pending changes of each object, by who tells of them."""
    previews = {
        "status": {k: body["status"].get("pendingChanges", ()) for k, body in scene.objects.items()}
    }
    stored = list(scene.holders.values())
    if stored and _has_every_class(scene):
        previews["plan"] = _pending_in_plan(scenario, scene, stored)
        # With no status, `plan` refuses files that have an invalid spec, and foretells nothing.
        if not any(map(manifest.is_invalid, stored)):
            written = [{k: v for k, v in body.items() if k != "status"} for body in stored]
            previews["plan without status"] = _pending_in_plan(scenario, scene, written)
    return previews


def _has_every_class(scene):
    """`plan` refuses files that lack a class, or have a mistake in one."""
    return all(scene.terms_of(key).known for key in scene.holders)


def _pending_in_plan(scenario, scene, objects):
    forecast = plan_json(scenario.world, _files(scene, objects))
    assert forecast["account"], f"plan did not get as far as EC2: {forecast['findings']}"
    entries = (*forecast["groups"], *forecast["ruleSets"])
    return {(entry["namespace"], entry["name"]): entry["pendingChanges"] for entry in entries}


def _files(scene, objects):
    names = {body["spec"].get("className", "default") for body in objects}
    classes = [body for name, body in (scene.classes or {}).items() if name in names]
    namespaces = [body | {"apiVersion": "v1"} for body in scene.namespaces.values()]
    return [*objects, *classes, *namespaces, *scene.sets.values()]
