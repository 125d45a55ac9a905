"""A plan for people: as text for a terminal, or as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from sg_operator.cli.files.findings import errors_among
from sg_operator.cli.output.terminal import counted, printable
from sg_operator.cli.planning.report import PlannedGroup, PlanReport
from sg_operator.model.rule import Rule

_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta"}


def as_text(report: PlanReport) -> str:
    """Styled; `click.echo` drops that where there is no terminal."""
    lines = []
    for group in _worth_showing(report):
        title = f"{group.manifest.key}: {_headline(group)}"
        lines.append(click.style(printable(title), bold=True))
        for line in _details(group, report):
            lines.append(click.style(f"  {printable(line)}", fg=_COLOURS.get(line[0])))
        lines.append("")
    return "\n".join([*lines, *_summary(report)])


def as_markdown(report: PlanReport) -> str:
    """Whatever a user or EC2 wrote goes in a code block, where it can only be text."""
    blocks = ["### Security group plan", "\n".join(f"- {line}" for line in _summary(report))]
    if report.findings:
        blocks += ["#### Errors and warnings", _fenced("text", map(str, report.findings))]
    for group in _worth_showing(report):
        blocks.append(f"#### `{group.manifest.key}`")
        blocks.append(_fenced("diff", [f"# {_headline(group)}", *_details(group, report)]))
    return "\n\n".join(blocks)


def _fenced(language: str, lines: Iterable[str]) -> str:
    body = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def _worth_showing(report: PlanReport) -> list[PlannedGroup]:
    return [
        each
        for each in report.groups
        if each.action != "none" or each.plan.rules.keep or each.plan.held
    ]


def _headline(group: PlannedGroup) -> str:
    choice = group.choice
    live = f"{choice.group.id} " if choice.group else ""
    action = "no change to" if group.action == "none" else group.action
    action += " the rule set's rules in" if group.is_rule_set else ""
    headline = f'{action} {live}"{choice.name}" in {choice.vpc_id}'
    if not group.only_observes:
        return headline
    state = "observed" if group.manifest.resource.handling.observe else "paused"
    return f"{headline} ({state}: nothing will be applied)"


def _details(group: PlannedGroup, report: PlanReport) -> Iterator[str]:
    def shown(rule: Rule, description: str = "") -> str:
        key = report.objects.get(rule.peer.value)
        known_as = f" ({key})" if key and str(key) != rule.peer.value else ""
        return f"{rule}{known_as}" + (f' "{description}"' if description else "")

    plan, live = group.plan, group.choice.group
    for added in plan.rules.add:
        until = f" (until {added.expires_at:%Y-%m-%d %H:%M:%S} UTC)" if added.expires_at else ""
        yield f"+ {shown(added.rule, added.description)}{until}"
    for old, description in plan.rules.describe:
        yield f'~ {shown(old.rule)} "{old.description}" -> "{description}"'
    for each in plan.rules.remove:
        why = " (expired)" if plan.has_expired(each) else "" if live else " (EC2's default)"
        yield f"- {shown(each.rule, each.description)}{why}"
    for each in plan.rules.keep:
        why = "a rule set declares it" if each in plan.claimed else "kept by keepRules"
        yield f"= {shown(each.rule, each.description)} ({why})"
    for each in plan.shared:
        yield f"= {shown(each.rule, each.description)} (shared: another writer made it)"
    for each in plan.handovers:
        yield f"= {shown(each.rule, each.description)} (handed over: another object declares it)"
    for former in group.former:
        place = f"in {former.snapshot.choice.status.id}"
        yield from (f"- {shown(e.rule, e.description)} {place}" for e in former.rules.remove)
        yield from (f"= {shown(e.rule)} {place} (stays)" for e in (*former.held, *former.handovers))
    for each in plan.held:
        yield f"= {shown(each.rule, each.description)} (held until the references resolve)"
    yield from (f"- tag {key}" for key in plan.tags.remove)
    for key, value in plan.tags.put.items() if group.action != "none" else ():
        if live and key in live.tags:
            yield f'~ tag {key} "{live.tags[key]}" -> "{value}"'
        else:
            yield f"+ tag {key}={value}"
    yield from (f"! {each}" for each in (*group.exposures, *group.overruns))


def _summary(report: PlanReport) -> Iterator[str]:
    groups = report.groups
    actions = Counter(each.action for each in groups if not each.is_rule_set)
    rule_sets = Counter(each.action for each in groups if each.is_rule_set)
    plans = [plan.rules for each in groups for plan in (each.plan, *each.former)]
    where = f"account {report.account}, {report.region}"
    if (actions + rule_sets).keys() - {"none"}:
        yield (
            f"Groups in {where}: {actions['create']} to create, {actions['adopt']} to adopt,"
            f" {actions['update']} to update, {actions['none']} unchanged."
        )
        if rule_sets:
            yield f"Rule sets: {rule_sets['update']} to update, {rule_sets['none']} unchanged."
        yield (
            f"Rules: {sum(len(each.add) for each in plans)} to add,"
            f" {sum(len(each.describe) for each in plans)} to change,"
            f" {sum(len(each.remove) for each in plans)} to remove,"
            f" {sum(len(each.keep) for each in plans)} kept."
        )
    elif report.exit_code == 0:
        also = f" and {counted(rule_sets.total(), 'rule set')}" if rule_sets else ""
        yield f"No changes to {counted(actions.total(), 'group')}{also} in {where}."
    if observed := sum(each.only_observes for each in groups):
        yield f"Nothing will be applied to {counted(observed, 'observed or paused group')}."
    if opened := sum(len(each.exposures) for each in groups):
        yield f"Warning: ingress from the internet is newly allowed by {counted(opened, 'rule')}."
    if crowded := sum(bool(each.overruns) for each in groups):
        yield f"Warning: {counted(crowded, 'group')} will likely pass the rule quota."
    if errors := errors_among(report.findings):
        yield f"The plan is incomplete: {counted(len(errors), 'error')}."
