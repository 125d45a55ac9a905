"""A plan for people: as text for a terminal, or as Markdown for a pull request."""

from collections import Counter
from collections.abc import Iterator

import click

from sg_operator.cli.files.findings import errors_among
from sg_operator.cli.forecasting import PlanReport
from sg_operator.cli.output.markdown import fenced
from sg_operator.cli.output.plan_sections import sections
from sg_operator.cli.output.terminal import counted, printable

_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta"}


def as_text(report: PlanReport) -> str:
    """Styled; `click.echo` drops that where there is no terminal."""
    lines = []
    for name, headline, details in sections(report):
        lines.append(click.style(printable(f"{name}: {headline}"), bold=True))
        lines += (click.style(f"  {printable(e)}", fg=_COLOURS.get(e[0])) for e in details)
        lines.append("")
    return "\n".join([*lines, *_summary(report)])


def as_markdown(report: PlanReport) -> str:
    """Whatever a user or EC2 wrote goes in a code block, where it can only be text."""
    blocks = ["### Security group plan", "\n".join(f"- {line}" for line in _summary(report))]
    if report.findings:
        blocks += ["#### Errors and warnings", fenced("text", map(str, report.findings))]
    for name, headline, details in sections(report):
        blocks += [f"#### `{name}`", fenced("diff", [f"# {headline}", *details])]
    return "\n\n".join(blocks)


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
    if report.deletions or report.removed:
        fates = Counter(each.action for each in report.deletions)
        blocked = sum(bool(each.blockers) for each in report.deletions)
        yield (
            f"Objects that leave {where}: {fates['delete'] + len(report.removed)} to delete,"
            f" {fates['retain']} to retain in EC2, {blocked} of them blocked."
        )
    live = (plan for e in groups if e.choice.group for plan in (e.plan, *e.former))
    if losses := sum(
        len(e.losses) for e in (*live, *(p for e in report.deletions for p in e.leaves))
    ):
        yield f"Warning: traffic is cut by the removal of {counted(losses, 'rule')}."
    if None in report.interfaces.values():
        yield "Network interfaces are not counted: that needs ec2:DescribeNetworkInterfaces."
    if report.trips_the_brake:
        yield (
            f"Warning: this cuts {counted(report.cut_count, 'rule')}, and the removal budget is"
            f" {report.removal_budget}. The cuts will wait for approval."
        )
    if observed := sum(each.only_observes for each in groups):
        yield f"Nothing will be applied to {counted(observed, 'observed or paused group')}."
    if opened := sum(len(each.exposures) for each in groups):
        yield f"Warning: ingress from the internet is newly allowed by {counted(opened, 'rule')}."
    if crowded := sum(bool(each.overruns) for each in groups):
        yield f"Warning: {counted(crowded, 'group')} will likely pass the rule quota."
    if errors := errors_among(report.findings):
        yield f"The plan is incomplete: {counted(len(errors), 'error')}."
