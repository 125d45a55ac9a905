"""The findings of `audit`, as text, Markdown or JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from sg_operator.analysis.audit.findings import Finding, Kind
from sg_operator.analysis.other_managers import group_manager
from sg_operator.cli.output.rules import Fields, live_fields, rule_line
from sg_operator.cli.output.text import counted, fenced, printable
from sg_operator.model.live import LiveGroup, LiveRule, expiry_tag_for

_RULES_SHOWN = 10


class AuditReport(NamedTuple):
    findings: Sequence[Finding]
    group_count: int
    account: str
    region: str
    unchecked: Mapping[Kind, str]


def as_text(report: AuditReport) -> str:
    """The findings for a terminal, by kind, and then the summary."""
    lines: list[str] = []
    for heading, remedy, details in _sections(report):
        lines += [heading, *(f"  {line}" for line in details), f"  Remedy: {remedy}", ""]
    return "\n".join(map(printable, [*lines, *_summary(report)]))


def as_markdown(report: AuditReport) -> str:
    """The summary and the findings as Markdown.

    Whatever a user or EC2 wrote goes in a code block, where it can only be text.
    """
    blocks = ["### Security group audit", "\n".join(f"- {line}" for line in _summary(report))]
    for heading, remedy, details in _sections(report):
        blocks += [f"#### {heading}", remedy, fenced("text", details)]
    return "\n\n".join(blocks)


def as_json(report: AuditReport) -> str:
    """The findings as a JSON document, with the kinds that could not be fully checked."""
    document = {
        "account": report.account,
        "region": report.region,
        "groups": report.group_count,
        "findings": [_fields(finding) for finding in report.findings],
        "unchecked": [{"kind": kind, "reason": why} for kind, why in report.unchecked.items()],
    }
    return json.dumps(document, indent=2)


def _sections(report: AuditReport) -> Iterator[tuple[str, str, list[str]]]:
    """The heading, the remedy and the lines of detail for each kind that has findings."""
    for kind, findings in map_reduce(report.findings, lambda finding: finding.kind).items():
        details = [line for finding in findings for line in _lines(finding)]
        yield f"{kind} ({findings[0].severity})", findings[0].remedy, details


def _lines(finding: Finding) -> Iterator[str]:
    """One finding as text: its group and message, and the first of its rules."""
    group, rules = finding.group, finding.rules
    whose = f", of {owner}" if (owner := _owner(group)) else ""
    yield f'{group.id} "{group.name}" in {group.vpc_id}{whose}: {finding.message}'
    for live in rules[:_RULES_SHOWN]:
        until = f" until {end}" if (end := expiry_tag_for(live.tagged_end)) else ""
        maker = f" (of the rule set {live.owner})" if live.owner else ""
        yield f"  {rule_line(live)}{until}{maker}"
    if more := len(rules[_RULES_SHOWN:]):
        yield f"  and {more} more, which -o json lists"


def _summary(report: AuditReport) -> Iterator[str]:
    """A line that counts the findings, and one for each kind that was not fully checked."""
    severities = Counter(finding.severity for finding in report.findings)
    counts = ", ".join(f"{count} {severity}" for severity, count in severities.items())
    yield (
        f"{counted(len(report.findings), 'finding')} in {counted(report.group_count, 'group')} of"
        f" account {report.account}, {report.region}{f': {counts}' if counts else ''}."
    )
    yield from (f"Not fully checked: {kind}. {why}" for kind, why in report.unchecked.items())


def _fields(finding: Finding) -> Fields:
    """One finding as JSON."""
    return {
        "kind": finding.kind,
        "severity": finding.severity,
        "groupID": finding.group.id,
        "groupName": finding.group.name,
        "vpcID": finding.group.vpc_id,
        "owner": _owner(finding.group),
        "message": finding.message,
        "rules": [_rule_fields(live) for live in finding.rules],
        "remedy": finding.remedy,
    }


def _rule_fields(live: LiveRule) -> Fields:
    """A rule as JSON, with its rule set and its end if it has them."""
    more = {"ruleSet": live.owner, "expiresAt": expiry_tag_for(live.tagged_end)}
    return live_fields(live) | {key: str(value) for key, value in more.items() if value}


def _owner(group: LiveGroup) -> str | None:
    """The object that owns a group, or else the service or controller that manages it."""
    if group.owner:
        return str(group.owner)
    return manager.name if (manager := group_manager(group)) else None
