"""The answer of `reach`, as text or JSON."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sg_operator.analysis.firewall import Firewall
from sg_operator.analysis.reach.advice import nearest_miss, rule_to_add
from sg_operator.analysis.reach.judge import Answer, Match, Result, Side
from sg_operator.cli.output.rules import Fields, live_fields, rule_line
from sg_operator.cli.output.text import printable

_DISCLAIMER = "This judges security groups only, and not routes, network ACLs or NAT."


class ReachReport(NamedTuple):
    question: str
    firewall: Firewall
    answer: Answer | None  # None if an end could not be looked up
    unchecked: Sequence[str]

    @property
    def result(self) -> Result:
        return self.answer.result if self.answer else Result.DEPENDS


def as_text(report: ReachReport) -> str:
    """The result, the verdict on each side, and what could not be checked."""
    lines = [f"{report.result}: {report.question}", ""]
    if answer := report.answer:
        for side in (answer.egress, answer.ingress):
            lines += [*_side_lines(report.firewall, side), ""]
        lines += (f"It depends, since {doubt}." for doubt in answer.doubts)
    return "\n".join(map(printable, [*lines, *report.unchecked, _DISCLAIMER]))


def as_json(report: ReachReport) -> str:
    """The answer as a JSON document. If an endpoint could not be read, both sides depend."""
    answer, firewall = report.answer, report.firewall
    unread = {"result": str(Result.DEPENDS), "rules": [], "reasons": report.unchecked}
    document = {
        "result": str(report.result),
        "egress": _side_fields(firewall, answer.egress) if answer else unread,
        "ingress": _side_fields(firewall, answer.ingress) if answer else unread,
        "reasons": answer.doubts if answer else [],
        "unchecked": report.unchecked,
        "scope": _DISCLAIMER,
    }
    return json.dumps(document, indent=2)


def _side_lines(firewall: Firewall, side: Side) -> Iterator[str]:
    """One side as text: its verdict, its rules and, if it blocks, how to allow the traffic."""
    verdict = "not judged, since it has no security group" if side.result is None else side.result
    yield f"{side.asked.direction.capitalize()} of {side.near.label}: {verdict!s}"
    yield from (f"  {match.group_id} {rule_line(match.live)}" for match in side.matches)
    yield from (f"  It depends, since {doubt}." for doubt in side.doubts)
    if side.result is Result.BLOCKED:
        if miss := nearest_miss(firewall, side):
            (group_id, live), cause = miss
            yield f"  Nearest miss: {group_id} {rule_line(live)}; {cause}."
        if addition := rule_to_add(firewall, side, miss):
            yield f"  To allow it, add this to the {addition.field} of {addition.group_id}:"
            yield f"    - {json.dumps(addition.entry)}"


def _side_fields(firewall: Firewall, side: Side) -> Fields:
    """One side as JSON. One that blocks also has its nearest miss and the rule to add."""
    fields: Fields = {
        "result": "not-judged" if side.result is None else str(side.result),
        "end": side.near.label,
        "groupIDs": sorted(side.near.group_ids),
        "rules": [_match_fields(match) for match in side.matches],
        "reasons": side.doubts,
    }
    if side.result is Result.BLOCKED:
        miss = nearest_miss(firewall, side)
        addition = rule_to_add(firewall, side, miss)
        fields["nearestMiss"] = miss and _match_fields(miss.match) | {"cause": miss.cause}
        fields["add"] = addition and {
            "groupID": addition.group_id,
            addition.field: [addition.entry],
        }
    return fields


def _match_fields(match: Match) -> Fields:
    return {"groupID": match.group_id} | live_fields(match.live)
