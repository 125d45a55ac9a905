"""A plan for programs."""

import json

from sg_operator.cli.forecasting import PlanReport
from sg_operator.cli.output.rules import Fields, live_fields, rule_fields
from sg_operator.forecast.report import Deletion, PlannedGroup
from sg_operator.model.base.names import CLASS_KIND, KIND, RULE_SET_KIND, SET_KIND
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.group.target import former_lines

_RESULTS = ("unchanged", "error", "changes")  # by exit code
_LISTS = (
    "add",
    "noRoom",
    "describe",
    "keep",
    "held",
    "untag",
    "pendingChanges",
    "exposures",
    "overruns",
)


def as_json(report: PlanReport, failed: bool = False) -> str:
    """`failed` is for a report that --strict refuses."""

    def holders(kind: str) -> list[Fields]:
        planned = (_planned(e, report) for e in report.groups if e.key.kind == kind)
        deleted = (_deleted(e, report) for e in report.deletions if e.key.kind == kind)
        return [*planned, *deleted]

    def removed(kind: str) -> list[Fields]:
        keys = (each for each in report.removed if each.kind == kind)
        return [
            {"namespace": e.namespace or None, "name": e.name, "action": "delete"} for e in keys
        ]

    budget = {"budget": report.removal_budget, "cuts": report.cut_count}
    document = {
        "result": _RESULTS[1 if failed else report.exit_code],
        "account": report.account,
        "region": report.region,
        "findings": [each._asdict() for each in report.findings],
        "groups": holders(KIND),
        "ruleSets": holders(RULE_SET_KIND),
        "addressSets": removed(SET_KIND),
        "classes": removed(CLASS_KIND),
        "brake": budget | {"trips": report.trips_the_brake},
    }
    return json.dumps(document, indent=2)


def _object(request: Request, report: PlanReport) -> Fields:
    key = request.resource.key
    return {
        "namespace": key.namespace,
        "name": key.name,
        "file": report.sources[key].file,
        "line": report.sources[key].line,
        "observed": request.resource.lifecycle.observe,
        "paused": request.is_paused,
    }


def _planned(group: PlannedGroup, report: PlanReport) -> Fields:
    choice, plan, rules = group.choice, group.plan, group.plan.rules
    of_rule_set = {
        "shared": [live_fields(each) for each in plan.shared],
        "formerTargets": [_removals(each, report) for each in group.former],
    }
    return {
        **_object(plan.snapshot.request, report),
        "groupName": choice.name,
        "vpcID": choice.vpc_id,
        "action": group.action,
        "add": [_addition(each) for each in rules.add],
        "noRoom": [rule_fields(refused.rule) for refused in plan.without_room],
        "describe": [
            live_fields(e.live) | {"newDescription": e.description} for e in rules.describe
        ],
        "keep": [live_fields(each) for each in rules.keep],
        **_removals(plan, report),
        "tags": plan.tags.put,
        "untag": plan.tags.remove,
        "pendingChanges": [*plan.lines(), *former_lines(group.former)],
        "exposures": [
            rule_fields(each.rule) | {"everyone": each.everyone} for each in group.exposures
        ],
        "overruns": [each._asdict() for each in group.overruns],
        **(of_rule_set if group.is_rule_set else {}),
    }


def _removals(plan: GroupPlan, report: PlanReport) -> Fields:
    group, losses = plan.snapshot.choice.group, set(plan.losses)
    remove = [
        live_fields(each)
        | {"expired": plan.has_expired(each), "cutsTraffic": bool(group) and each in losses}
        | ({} if group else {"id": None})  # EC2's default egress, in a group yet to be made
        for each in plan.rules.remove
    ]
    return {
        "groupID": group.id if group else None,
        "remove": remove,
        "held": [live_fields(each) for each in plan.held],
        "handOver": [live_fields(each) for each in plan.handovers],
        "interfaces": report.interfaces.get(group.id) if group and losses else None,
    }


def _deleted(deletion: Deletion, report: PlanReport) -> Fields:
    leaves = [_removals(each, report) for each in deletion.leaves]
    group = deletion.group or next((each.snapshot.choice.group for each in deletion.leaves), None)
    own = [live_fields(each) | {"expired": False, "cutsTraffic": True} for each in deletion.rules]
    losers = [
        {"groupID": each.id, "groupName": each.name, "rules": [live_fields(rule) for rule in rules]}
        for each, rules in deletion.losers
    ]
    return {
        **_object(deletion.request, report),
        **{key: [] for key in _LISTS},
        "groupID": group.id if group else None,
        "groupName": group.name if group else None,
        "vpcID": group.vpc_id if group else None,
        "action": deletion.action,
        "remove": [*own, *(rule for each in leaves for rule in each["remove"])],
        "handOver": [rule for each in leaves for rule in each["handOver"]],
        "interfaces": report.interfaces.get(group.id) if group else None,
        "tags": {},
        "blockers": [each._asdict() for each in deletion.blockers],
        "referrers": losers,
        "renamedTo": str(deletion.renamed_to) if deletion.renamed_to else None,
    }


def _addition(added: DesiredRule) -> Fields:
    end = {"expiresAt": added.expires_at.isoformat()} if added.expires_at else {}
    return rule_fields(added.rule) | {"description": added.description} | end
