"""A forecast for people: as text for a terminal, or as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import click

from sg_operator.cli.files.findings import counted, errors_among, printable
from sg_operator.cli.planning.forecast import Forecast, GroupForecast
from sg_operator.model.rule import Rule

_COLOURS = {"+": "green", "-": "red", "~": "yellow", "!": "magenta"}


def as_text(forecast: Forecast) -> str:
    """Styled; `click.echo` drops that where there is no terminal."""
    lines = []
    for group in _worth_showing(forecast):
        title = f"{group.placement.manifest.key}: {_headline(group)}"
        lines.append(click.style(printable(title), bold=True))
        for line in _details(group, forecast):
            lines.append(click.style(f"  {printable(line)}", fg=_COLOURS.get(line[0])))
        lines.append("")
    return "\n".join([*lines, *_summary(forecast)])


def as_markdown(forecast: Forecast) -> str:
    """Whatever a user or EC2 wrote goes in a code block, where it can only be text."""
    blocks = ["### Security group plan", "\n".join(f"- {line}" for line in _summary(forecast))]
    if forecast.findings:
        blocks += ["#### Errors and warnings", _fenced("text", map(str, forecast.findings))]
    for group in _worth_showing(forecast):
        blocks.append(f"#### `{group.placement.manifest.key}`")
        blocks.append(_fenced("diff", [f"# {_headline(group)}", *_details(group, forecast)]))
    return "\n\n".join(blocks)


def _fenced(language: str, lines: Iterable[str]) -> str:
    body = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def _worth_showing(forecast: Forecast) -> list[GroupForecast]:
    return [
        each
        for each in forecast.groups
        if each.action != "none" or each.preview.rules.keep or each.preview.held
    ]


def _headline(group: GroupForecast) -> str:
    placement = group.placement
    live = f"{placement.group.id} " if placement.group else ""
    action = "no change to" if group.action == "none" else group.action
    headline = f'{action} {live}"{placement.name}" in {placement.vpc_id}'
    if not placement.observed:
        return headline
    state = "observed" if placement.manifest.handling.observe else "paused"
    return f"{headline} ({state}: nothing will be applied)"


def _details(group: GroupForecast, forecast: Forecast) -> Iterator[str]:
    def shown(rule: Rule, description: str = "") -> str:
        key = forecast.objects.get(rule.peer.value)
        known_as = f" ({key})" if key and str(key) != rule.peer.value else ""
        return f"{rule}{known_as}" + (f' "{description}"' if description else "")

    preview, live = group.preview, group.placement.group
    for added in preview.rules.add:
        yield f"+ {shown(added.rule, added.description)}"
    for old, description in preview.rules.describe:
        yield f'~ {shown(old.rule)} "{old.description}" -> "{description}"'
    for each in preview.rules.remove:
        yield f"- {shown(each.rule, each.description)}" + ("" if live else " (EC2's default)")
    for each in preview.rules.keep:
        yield f"= {shown(each.rule, each.description)} (kept by keepRules)"
    for each in preview.held:
        yield f"= {shown(each.rule, each.description)} (held until the references resolve)"
    for key, value in preview.tags.put.items() if group.action != "none" else ():
        if live and key in live.tags:
            yield f'~ tag {key} "{live.tags[key]}" -> "{value}"'
        else:
            yield f"+ tag {key}={value}"
    yield from (f"! {each}" for each in (*group.exposures, *group.overruns))


def _summary(forecast: Forecast) -> Iterator[str]:
    groups = forecast.groups
    actions = Counter(each.action for each in groups)
    plans = [each.preview.rules for each in groups]
    where = f"account {forecast.account}, {forecast.region}"
    if actions.keys() - {"none"}:
        yield (
            f"Groups in {where}: {actions['create']} to create, {actions['adopt']} to adopt,"
            f" {actions['update']} to update, {actions['none']} unchanged."
        )
        yield (
            f"Rules: {sum(len(each.add) for each in plans)} to add,"
            f" {sum(len(each.describe) for each in plans)} to change,"
            f" {sum(len(each.remove) for each in plans)} to remove,"
            f" {sum(len(each.keep) for each in plans)} kept."
        )
    elif forecast.exit_code == 0:
        yield f"No changes to {counted(len(groups), 'group')} in {where}."
    if observed := sum(each.placement.observed for each in groups):
        yield f"Nothing will be applied to {counted(observed, 'observed or paused group')}."
    if opened := sum(len(each.exposures) for each in groups):
        yield f"Warning: ingress from the internet is newly allowed by {counted(opened, 'rule')}."
    if crowded := sum(bool(each.overruns) for each in groups):
        yield f"Warning: {counted(crowded, 'group')} will likely pass the rule quota."
    if errors := errors_among(forecast.findings):
        yield f"The plan is incomplete: {counted(len(errors), 'error')}."
