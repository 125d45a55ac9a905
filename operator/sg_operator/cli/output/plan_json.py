"""A plan for programs."""

import json
from typing import Any

from sg_operator.cli.planning.report import PlannedGroup, PlanReport
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.target import former_lines
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Rule

_RESULTS = ("unchanged", "error", "changes")  # by exit code


def as_json(report: PlanReport, failed: bool = False) -> str:
    """`failed` is for a report that --strict refuses."""
    document = {
        "result": _RESULTS[1 if failed else report.exit_code],
        "account": report.account,
        "region": report.region,
        "findings": [each._asdict() for each in report.findings],
        "groups": [_group(each) for each in report.groups if not each.is_rule_set],
        "ruleSets": [_group(each) for each in report.groups if each.is_rule_set],
    }
    return json.dumps(document, indent=2)


def _group(group: PlannedGroup) -> dict[str, Any]:
    choice, plan = group.choice, group.plan
    manifest, rules = group.manifest, plan.rules

    def existing(live: LiveRule) -> dict[str, Any]:
        rule_id = live.id if choice.group else None
        return _rule(live.rule) | {"description": live.description, "id": rule_id}

    of_rule_set = {
        "shared": [existing(each) for each in plan.shared],
        "handOver": [existing(each) for each in plan.handovers],
        "formerTargets": [
            {
                "groupID": each.snapshot.choice.status.id,
                "remove": [existing(live) for live in each.rules.remove],
                "held": [existing(live) for live in each.held],
                "handOver": [existing(live) for live in each.handovers],
            }
            for each in group.former
        ],
    }
    return {
        "namespace": manifest.key.namespace,
        "name": manifest.key.name,
        "file": manifest.source.file,
        "line": manifest.source.line,
        "groupID": choice.group.id if choice.group else None,
        "groupName": choice.name,
        "vpcID": choice.vpc_id,
        "action": group.action,
        "observed": manifest.resource.handling.observe,
        "paused": manifest.resource.handling.paused,
        "add": [_addition(each) for each in rules.add],
        "describe": [existing(e.live) | {"newDescription": e.description} for e in rules.describe],
        "remove": [existing(each) | {"expired": plan.has_expired(each)} for each in rules.remove],
        "keep": [existing(each) for each in rules.keep],
        "held": [existing(each) for each in plan.held],
        "tags": plan.tags.put,
        "untag": plan.tags.remove,
        "pendingChanges": [*plan.lines(), *former_lines(group.former)],
        "exposures": [_rule(each.rule) | {"everyone": each.everyone} for each in group.exposures],
        "overruns": [each._asdict() for each in group.overruns],
    } | (of_rule_set if group.is_rule_set else {})


def _addition(added: DesiredRule) -> dict[str, Any]:
    end = {"expiresAt": added.expires_at.isoformat()} if added.expires_at else {}
    return _rule(added.rule) | {"description": added.description} | end


def _rule(rule: Rule) -> dict[str, Any]:
    traffic, peer = rule
    return {
        "rule": str(rule),
        "direction": traffic.direction,
        "protocol": traffic.protocol,
        "fromPort": traffic.from_port,
        "toPort": traffic.to_port,
        "peerKind": peer.kind,
        "peer": peer.value,
    }
