"""Make a group's plan from a snapshot: compare, spare what others need, hold, and brake."""

from collections.abc import Sequence
from dataclasses import replace

from sg_operator.model.desired import Desired, earliest, latest
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.claims import respect_claims
from sg_operator.model.group.entry_tags import plan_tag_edits
from sg_operator.model.group.max_rules import Stage, plan_max_rules
from sg_operator.model.group.plan import NO_TAG_CHANGES, GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.group.snapshot import Snapshot, tagged_for
from sg_operator.model.group.tags import NAME, TagPlan, plan_tags, standing_tags, with_creator_tag
from sg_operator.model.group.traces import Tracer
from sg_operator.model.group.wanted import desired_rules
from sg_operator.model.live import LiveRule
from sg_operator.model.live_index import By, rules_having
from sg_operator.model.plan import Plan, plan_rules


def plan_group(snapshot: Snapshot) -> GroupPlan:
    """Compare the desired rules and tags with the live ones, and return what must change.

    Removals are then taken out again if another object claims the rule, an adoption leaves it, it
    must wait for its replacement, or the brake has not let it through.
    """
    request, choice = snapshot.request, snapshot.choice
    if choice.action is Action.REFUSE:
        return GroupPlan(snapshot)
    desired = desired_rules(snapshot)
    tracer, traced = Tracer(snapshot, desired), _rules_of_concern(snapshot, desired)
    traces = {live.rule: tracer.trace(live) for live in traced}
    if choice.action is Action.EXPIRE:
        return _plan_expiry(GroupPlan(snapshot, desired, traced=traced, traces=traces))
    rules, claimed = respect_claims(snapshot, plan_rules(desired.rules, traced, snapshot.keep))
    tags, edits = plan_group_tags(request, choice), plan_tag_edits(snapshot, desired)
    plan = GroupPlan(
        snapshot,
        desired,
        rules,
        tags=tags,
        tag_edits=edits,
        traced=traced,
        traces=traces,
        claimed=claimed,
    )
    plan = _without_unmentioned_removals(plan) if snapshot.is_adopting else plan
    plan = _with_max_rules(plan)
    unresolved, rules = plan.outstanding(()), plan.rules
    waiting = (
        (live, next(plan.blocking_additions(live, unresolved), None)) for live in rules.remove
    )
    held = {live: blocker for live, blocker in waiting if blocker}
    plan = plan.with_held(held) if held else plan
    is_braked = request.settings.removal_budget and rules.remove and not request.only_observes
    return plan.with_brake_applied() if is_braked else plan


def _rules_of_concern(snapshot: Snapshot, desired: Desired) -> Sequence[LiveRule]:
    """The live rules that an object's plan can touch, hold or count on.

    For a rule set, those are the ones that its spec, its record or their tags connect it with, so
    that many on one group do not each go through all the others' rules.
    """
    if not snapshot.request.rule_owner or desired.unresolved or snapshot.is_adopting:
        return snapshot.rules
    rules, history = snapshot.rules, snapshot.history
    forms = {wanted.rule for wanted in desired.rules} | desired.expired.keys()
    forms.update(live.rule for live in tagged_for(snapshot.request, rules))
    forms.update(live.rule for live in rules_having(rules, By.ID, history.forms_by_id))
    if unfound := history.records.keys() - {rule.fingerprint for rule in forms}:
        forms.update(live.rule for live in rules_having(rules, By.FINGERPRINT, unfound))
    return rules_having(rules, By.FORM, forms)


def plan_group_tags(request: Request, choice: Choice) -> TagPlan:
    """What must change in the tags of the group itself."""
    # A typo in a class must not strip the tags of its groups.
    if request.rule_owner or not request.permit.knows_tags:
        return NO_TAG_CHANGES
    if (group := choice.group) is None:
        return TagPlan({NAME: choice.name, **request.tags}, [])
    # A refused tag is not written, and is not removed while the spec has it.
    ours = set(choice.status.managed_tag_keys or ()) - request.refused_tags.keys()
    wanted = request.tags | standing_tags(request.declared, request.permit, group.tags)
    tags = plan_tags(wanted, group.tags, ours, choice.name)
    is_creator = choice.owns_group and request.has_created(group, choice.status)
    return with_creator_tag(tags, group.tags, request.owner if is_creator else None)


def _with_max_rules(plan: GroupPlan) -> GroupPlan:
    """Add the change of the group's limit. Additions wait while EC2 is raising it."""
    snapshot, rules = plan.snapshot, plan.rules
    if (limit := plan_max_rules(snapshot, rules)) is None:
        return plan
    is_raising = limit.goes_first and limit.stage is Stage.UNDER_WAY and not limit.failure
    if is_raising and not (snapshot.is_forecast or snapshot.request.only_observes):
        plan = replace(plan, rules=replace(rules, add=()), postponed=rules.add)
    return replace(plan, max_rules=limit)


def _plan_expiry(plan: GroupPlan) -> GroupPlan:
    """Plan only the removal of expired rules, for an object that is refused.

    A spec that cannot be enforced can end a grant sooner, but cannot extend it.
    """
    snapshot, traces = plan.snapshot, dict(plan.traces)
    for live in plan.traced:
        if record := snapshot.history.record_of(live):
            trace = traces[live.rule]
            ends = [trace.end, record.expires_at]
            # One that is not held stays only for others, so it ends with their grants.
            if record.removed and not snapshot.history.held_for(record):
                claimed_ends = [
                    claim.rules[live.rule] for claim in snapshot.claims if live.rule in claim.rules
                ]
                claimed_ends += [
                    claim.ended[live.rule] for claim in snapshot.claims if live.rule in claim.ended
                ]
                ends += [latest(claimed_ends)] if claimed_ends else []
            traces[live.rule] = trace._replace(end=earliest(ends))
    plan = replace(plan, traces=traces)
    expired = tuple(filter(plan.has_expired, filter(snapshot.answers_for, plan.traced)))
    rules, claimed = respect_claims(snapshot, Plan(remove=expired))
    return replace(plan, rules=rules, claimed=claimed)


def _without_unmentioned_removals(plan: GroupPlan) -> GroupPlan:
    """Take out of an adoption's plan the removals in a direction that its spec omits."""
    omitted, history = plan.snapshot.request.declared.omitted_directions, plan.snapshot.history
    unmentioned = {
        live: None
        for live in plan.rules.remove
        if live.rule.traffic.direction in omitted
        and not (live.id in history.forms_by_id or plan.has_expired(live))
    }
    free = tuple(live for live in plan.rules.remove if live not in unmentioned)
    return replace(plan, rules=replace(plan.rules, remove=free), unmentioned=tuple(unmentioned))
