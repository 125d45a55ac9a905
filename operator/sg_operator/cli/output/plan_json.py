"""A forecast for programs."""

import json
from typing import Any

from sg_operator.cli.planning.forecast import Forecast, GroupForecast
from sg_operator.model.live import LiveRule
from sg_operator.model.rule import Rule

_RESULTS = ("unchanged", "error", "changes")  # by exit code


def as_json(forecast: Forecast, failed: bool = False) -> str:
    """`failed` is for a forecast that --strict refuses."""
    document = {
        "result": _RESULTS[1 if failed else forecast.exit_code],
        "account": forecast.account,
        "region": forecast.region,
        "findings": [each._asdict() for each in forecast.findings],
        "groups": [_group(each) for each in forecast.groups],
    }
    return json.dumps(document, indent=2)


def _group(group: GroupForecast) -> dict[str, Any]:
    placement, preview = group.placement, group.preview
    manifest, rules = placement.manifest, preview.rules

    def existing(live: LiveRule) -> dict[str, Any]:
        rule_id = live.id if placement.group else None
        return _rule(live.rule) | {"description": live.description, "id": rule_id}

    return {
        "namespace": manifest.key.namespace,
        "name": manifest.key.name,
        "file": manifest.source.file,
        "line": manifest.source.line,
        "groupID": placement.group.id if placement.group else None,
        "groupName": placement.name,
        "vpcID": placement.vpc_id,
        "action": group.action,
        "observed": manifest.handling.observe,
        "paused": manifest.handling.paused,
        "add": [_rule(each.rule) | {"description": each.description} for each in rules.add],
        "describe": [existing(e.live) | {"newDescription": e.description} for e in rules.describe],
        "remove": [existing(each) for each in rules.remove],
        "keep": [existing(each) for each in rules.keep],
        "held": [existing(each) for each in preview.held],
        "tags": preview.tags.put,
        "pendingChanges": preview.lines(),
        "exposures": [_rule(each.rule) | {"everyone": each.everyone} for each in group.exposures],
        "overruns": [each._asdict() for each in group.overruns],
    }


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
