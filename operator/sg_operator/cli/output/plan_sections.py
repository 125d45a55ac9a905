"""What a plan says of each object, line by line."""

from collections.abc import Iterator
from typing import NamedTuple

from sg_operator.cli.forecasting import PlanReport
from sg_operator.cli.output.terminal import counted
from sg_operator.forecast.report import Deletion, PlannedGroup
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import SET_KIND
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.rule import Rule


class Section(NamedTuple):
    name: str
    headline: str
    lines: list[str]


def sections(report: PlanReport) -> Iterator[Section]:
    for group in report.groups:
        if group.action != "none" or group.plan.rules.keep or group.plan.held:
            yield Section(str(group.key), _headline(group), [*_details(group, report)])
    for deletion in report.deletions:
        lines = [*_consequences(deletion, report)]
        yield Section(str(deletion.key), _deletion_headline(deletion), lines)
    for key in report.removed:
        yield Section(str(key).removeprefix("/"), f"delete the {key.kind}", _users(key, report))


def _shown(report: PlanReport, rule: Rule, description: str = "") -> str:
    key = report.objects.get(rule.peer.value)
    known_as = f" ({key})" if key and str(key) != rule.peer.value else ""
    return f"{rule}{known_as}" + (f' "{description}"' if description else "")


def _headline(group: PlannedGroup) -> str:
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
    plan, live = group.plan, group.choice.group
    for added in plan.rules.add:
        until = f" (until {added.expires_at:%Y-%m-%d %H:%M:%S} UTC)" if added.expires_at else ""
        yield f"+ {_shown(report, added.rule, added.description)}{until}"
    yield from (f"! no room for {_shown(report, refused.rule)}" for refused in plan.without_room)
    for old, description in plan.rules.describe:
        yield f'~ {_shown(report, old.rule)} "{old.description}" -> "{description}"'
    yield from _removals(plan, report)
    for each in plan.rules.keep:
        why = "a rule set declares it" if each in plan.claimed else "kept by keepRules"
        yield f"= {_shown(report, each.rule, each.description)} ({why})"
    for each in plan.shared:
        yield f"= {_shown(report, each.rule, each.description)} (shared: another writer made it)"
    for former in group.former:
        yield from _removals(former, report, f" in {former.snapshot.choice.status.id}")
    yield from (f"- tag {key}" for key in plan.tags.remove)
    for key, value in plan.tags.put.items() if group.action != "none" else ():
        if live and key in live.tags:
            yield f'~ tag {key} "{live.tags[key]}" -> "{value}"'
        else:
            yield f"+ tag {key}={value}"
    yield from (f"! {each}" for each in (*group.exposures, *group.overruns))


def _removals(plan: GroupPlan, report: PlanReport, place: str = "") -> Iterator[str]:
    group, losses = plan.snapshot.choice.group, set(plan.losses)
    for each in plan.rules.remove:
        is_idle = plan.snapshot.peers.is_empty(each.rule.peer.value)
        effect = "cuts traffic" if each in losses else "other rules still cover it"
        effect = "its peer is deleted" if is_idle else effect if group else "EC2's default"
        expired = " (expired)" if plan.has_expired(each) else ""
        yield f"- {_shown(report, each.rule, each.description)}{place}{expired} ({effect})"
    for rules, why in (
        (plan.held, "held until its replacement can be added"),
        (plan.unmentioned, "left alone: the adoption's spec omits this direction"),
        (plan.handovers, "handed over: another object declares it"),
    ):
        yield from (f"= {_shown(report, e.rule, e.description)}{place} ({why})" for e in rules)
    if group and losses and (count := report.interfaces.get(group.id)) is not None:
        yield f"! {group.id} loses traffic, and has {counted(count, 'network interface')}"


def _deletion_headline(deletion: Deletion) -> str:
    if deletion.request.rule_owner:
        if deletion.action == "delete" and not deletion.leaves:
            return "delete, though it has no rules in EC2"
        return f"{deletion.action} the rule set's rules"
    if group := deletion.group:
        return f'{deletion.action} {group.id} "{group.name}" in {group.vpc_id}'
    return f"{deletion.action}, though it owns no group"


def _consequences(deletion: Deletion, report: PlanReport) -> Iterator[str]:
    yield from (f"- {_shown(report, each.rule, each.description)}" for each in deletion.rules)
    for plan in deletion.leaves:
        yield from _removals(plan, report, f" in {plan.snapshot.choice.status.id}")
    for group, rules in deletion.losers:
        whose = report.objects.get(group.id) or f'"{group.name}"'
        yield from (f"- {each.rule} in {group.id} ({whose}), which goes with it" for each in rules)
    if deletion.group and (count := report.interfaces.get(deletion.group.id)) is not None:
        yield f"! it has {counted(count, 'network interface')}"
    yield from (f"! blocked, since {each.message}" for each in deletion.blockers)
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
    if key.kind != SET_KIND:
        return ["= it stays until no object uses it"]
    manifests = (group.resource for group in report.groups)
    users = (each.key for each in manifests if key in each.declared.address_sets(each.key))
    return [f"= {each} still uses it, and keeps the rules that it gave" for each in users]
