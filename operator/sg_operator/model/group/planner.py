"""Make a group's plan from a snapshot: compare, spare what others need, hold, and brake."""

from dataclasses import replace

from sg_operator.model.desired import earliest, latest
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.claims import among_others
from sg_operator.model.group.plan import NO_TAG_CHANGES, GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.group.tags import NAME, TagPlan, plan_tags, standing_tags, with_creator_tag
from sg_operator.model.group.traces import Tracer
from sg_operator.model.group.wanted import desired_rules
from sg_operator.model.plan import Plan, plan_rules


def plan_group(snapshot: Snapshot) -> GroupPlan:
    request, choice = snapshot.request, snapshot.choice
    if choice.action is Action.REFUSE:
        return GroupPlan(snapshot)
    desired = desired_rules(snapshot)
    tracer = Tracer(snapshot, desired)
    traces = {live.rule: tracer.trace(live) for live in snapshot.rules}
    if choice.action is Action.EXPIRE:
        return _plan_expiry(GroupPlan(snapshot, desired, traces=traces))
    rules, claimed = among_others(
        snapshot, plan_rules(desired.rules, snapshot.rules, snapshot.keep)
    )
    tags = plan_group_tags(request, choice)
    plan = GroupPlan(snapshot, desired, rules, tags=tags, traces=traces, claimed=claimed)
    plan = _leaving_unmentioned(plan) if snapshot.is_adopting else plan
    unresolved, rules = plan.outstanding(()), plan.rules
    waiting = ((each, next(plan.holders(each, unresolved), None)) for each in rules.remove)
    held = {each: holder for each, holder in waiting if holder}
    plan = plan.holding(held) if held else plan
    is_braked = request.settings.removal_budget and rules.remove and not request.only_observes
    return plan.braking() if is_braked else plan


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


def _plan_expiry(plan: GroupPlan) -> GroupPlan:
    """A spec that cannot be enforced can end a grant sooner, but cannot extend it."""
    snapshot, traces = plan.snapshot, dict(plan.traces)
    for live in snapshot.rules:
        if record := snapshot.history.record_of(live):
            trace = traces[live.rule]
            ends = [trace.end, record.expires_at]
            if record.removed:  # it stays only for others, so it ends with their grants
                theirs = [c.rules[live.rule] for c in snapshot.claims if live.rule in c.rules]
                theirs += [c.ended[live.rule] for c in snapshot.claims if live.rule in c.ended]
                ends += [latest(theirs)] if theirs else []
            traces[live.rule] = trace._replace(end=earliest(ends))
    plan = replace(plan, traces=traces)
    expired = tuple(filter(plan.has_expired, filter(snapshot.answers_for, snapshot.rules)))
    rules, claimed = among_others(snapshot, Plan(remove=expired))
    return replace(plan, rules=rules, claimed=claimed)


def _leaving_unmentioned(plan: GroupPlan) -> GroupPlan:
    """An adoption removes nothing in a direction that its spec has never mentioned."""
    omitted, history = plan.snapshot.request.declared.omitted_directions, plan.snapshot.history
    unmentioned = {
        live: None
        for live in plan.rules.remove
        if live.rule.traffic.direction in omitted
        and not (live.id in history.forms_by_id or plan.has_expired(live))
    }
    free = tuple(live for live in plan.rules.remove if live not in unmentioned)
    return replace(plan, rules=replace(plan.rules, remove=free), unmentioned=tuple(unmentioned))
