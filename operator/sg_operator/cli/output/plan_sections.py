"""What a plan says of each object, line by line."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sg_operator.cli.forecasting import PlanReport
from sg_operator.cli.output.text import counted
from sg_operator.forecast.report import Deletion, PlannedGroup
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import SET_KIND
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.rule import Rule


class Section(NamedTuple):
    """What the plan says of one object."""

    name: str
    headline: str
    lines: list[str]


def sections(report: PlanReport) -> Iterator[Section]:
    """A section for each object that changes, keeps or holds rules, or is deleted."""
    for group in report.groups:
        if group.action != "none" or group.plan.rules.keep or group.plan.held:
            yield Section(str(group.key), _headline(group), [*_details(group, report)])
    for deletion in report.deletions:
        lines = [*_consequences(deletion, report)]
        yield Section(str(deletion.key), _deletion_headline(deletion), lines)
    for key in report.removed:
        yield Section(str(key).removeprefix("/"), f"delete the {key.kind}", _users(key, report))


def _rule_text(report: PlanReport, rule: Rule, description: str = "") -> str:
    """A rule in words, with the object that its peer belongs to, and its description."""
    key = report.objects.get(rule.peer.value)
    known_as = f" ({key})" if key and str(key) != rule.peer.value else ""
    return f"{rule}{known_as}" + (f' "{description}"' if description else "")


def _end_text(end: datetime | None) -> str:
    return f"until {end:%Y-%m-%d %H:%M:%S} UTC" if end else "permanent"


def _headline(group: PlannedGroup) -> str:
    """What would be done to an object's group, and whether it is only observed or paused."""
    choice = group.choice
    live = f"{choice.group.id} " if choice.group else ""
    action = "no change to" if group.action == "none" else group.action
    action += " the rule set's rules in" if group.is_rule_set else ""
    headline = f'{action} {live}"{choice.name}" in {choice.vpc_id}'
    if not group.only_observes:
        return headline
    state = "observed" if group.resource.lifecycle.observe else "paused"
    return f"{headline} ({state}: nothing will be applied)"


def _details(group: PlannedGroup, report: PlanReport) -> Iterator[str]:
    """The lines for one object: each rule and tag that is added, changed, removed or kept."""
    plan, live = group.plan, group.choice.group
    for added in plan.rules.add:
        until = f" ({_end_text(added.expires_at)})" if added.expires_at else ""
        yield f"+ {_rule_text(report, added.rule, added.description)}{until}"
    yield from (
        f"! no room for {_rule_text(report, refused.rule)}" for refused in plan.without_room
    )
    for old, description in plan.rules.describe:
        yield f'~ {_rule_text(report, old.rule)} "{old.description}" -> "{description}"'
    for staying, old_end, new_end in group.end_changes:
        ends = f"{_end_text(old_end)} -> {_end_text(new_end)}"
        yield f"~ {_rule_text(report, staying.rule, staying.description)} ({ends})"
    yield from _removals(plan, report)
    for staying in plan.rules.keep:
        why = "a rule set declares it" if staying in plan.claimed else "kept by keepRules"
        yield f"= {_rule_text(report, staying.rule, staying.description)} ({why})"
    for staying in plan.shared:
        yield (
            f"= {_rule_text(report, staying.rule, staying.description)}"
            " (shared: another writer made it)"
        )
    for former in group.former:
        yield from _removals(former, report, f" in {former.snapshot.choice.status.id}")
    yield from (f"- tag {key}" for key in plan.tags.remove)
    for key, value in plan.tags.put.items() if group.action != "none" else ():
        if live and key in live.tags:
            yield f'~ tag {key} "{live.tags[key]}" -> "{value}"'
        else:
            yield f"+ tag {key}={value}"
    yield from (f"! {risk}" for risk in (*group.exposures, *group.overruns))


def _removals(plan: GroupPlan, report: PlanReport, place: str = "") -> Iterator[str]:
    """The lines for the rules that a plan removes, with the effect, and those it lets stay."""
    group, losses = plan.snapshot.choice.group, set(plan.losses)
    for live in plan.rules.remove:
        has_empty_peer = plan.snapshot.peers.is_empty(live.rule.peer.value)
        effect = "cuts traffic" if live in losses else "other rules still cover it"
        effect = "its peer is deleted" if has_empty_peer else effect if group else "EC2's default"
        expired = " (expired)" if plan.has_expired(live) else ""
        yield f"- {_rule_text(report, live.rule, live.description)}{place}{expired} ({effect})"
    for rules, why in (
        (plan.held, "held until its replacement can be added"),
        (plan.unmentioned, "left alone: the adoption's spec omits this direction"),
        (plan.handovers, "handed over: another object declares it"),
    ):
        yield from (
            f"= {_rule_text(report, live.rule, live.description)}{place} ({why})" for live in rules
        )
    if group and losses and (count := report.interfaces.get(group.id)) is not None:
        yield f"! {group.id} loses traffic, and has {counted(count, 'network interface')}"


def _deletion_headline(deletion: Deletion) -> str:
    """What the deletion of an object would do to its group or its rules."""
    if deletion.request.rule_owner:
        # It leaves no group if it is blocked, or if its target is deleted too.
        has_rules = deletion.leaves or deletion.request.resource.status.group_ids
        if deletion.action == "delete" and not has_rules:
            return "delete, though it has no rules in EC2"
        return f"{deletion.action} the rule set's rules"
    if group := deletion.group:
        return f'{deletion.action} {group.id} "{group.name}" in {group.vpc_id}'
    return f"{deletion.action}, though it owns no group"


def _consequences(deletion: Deletion, report: PlanReport) -> Iterator[str]:
    """The lines for a deletion: the rules that go, what blocks it, and a hint for a rename."""
    yield from (f"- {_rule_text(report, live.rule, live.description)}" for live in deletion.rules)
    for plan in deletion.leaves:
        yield from _removals(plan, report, f" in {plan.snapshot.choice.status.id}")
    for group, rules in deletion.referrers_losing_rules:
        whose = report.objects.get(group.id) or f'"{group.name}"'
        yield from (f"- {live.rule} in {group.id} ({whose}), which goes with it" for live in rules)
    if deletion.group and (count := report.interfaces.get(deletion.group.id)) is not None:
        yield f"! it has {counted(count, 'network interface')}"
    yield from (f"! blocked, since {blocker.message}" for blocker in deletion.blockers)
    if deletion.group and (new := deletion.renamed_to):
        yield f"! this looks like a rename to {new}, which would get a new group with a new ID"
        first = (
            "" if deletion.action == "retain" else "first merge deletionPolicy: Retain here, then "
        )
        yield (
            f"! to keep the group, {first}give {new} mode: Enforce and adopt:"
            f" {{groupID: {deletion.group.id}, from: {deletion.request.owner}}}"
        )


def _users(key: Key, report: PlanReport) -> list[str]:
    """The lines for a deleted class or set: what becomes of the objects that use it."""
    if key.kind != SET_KIND:
        return ["= it stays until no object uses it"]
    manifests = (group.resource for group in report.groups)
    users = (
        resource.key
        for resource in manifests
        if key in resource.declared.address_sets(resource.key)
    )
    return [f"= {user} still uses it, and keeps the rules that it gave" for user in users]
