"""What a raw SecurityGroup or rule set asks for, apart from its rules."""

from datetime import datetime
from fnmatch import fnmatchcase

from tests.promises.judge.oracle import DEFAULT_EGRESS

FINALIZER = "sg-operator.dev/finalizer"
PAUSED = "sg-operator.dev/paused"
PAUSED_UNTIL = "sg-operator.dev/paused-until"
DIRECTIONS = "ingress", "egress"


def is_rule_set(body):
    return "target" in body["spec"]


def is_invalid(body):
    """Whether the spec has a reversed range of ports, which the API server lets through."""
    entries = (rule for way in DIRECTIONS for rule in body["spec"].get(f"{way}Rules", ()))
    spans = (str(span).split("-") for rule in entries for span in rule.get("ports", ()))
    return any(int(span[0]) > int(span[-1]) for span in spans)


def is_protected(body):
    return body["spec"].get("deletionProtection", False)


def is_deleting(body):
    return "deletionTimestamp" in body["metadata"]


def is_guarded(body):
    return FINALIZER in body["metadata"].get("finalizers", ())


def is_paused(body, now=None):
    """Without `now`, a timed pause counts as over, as it is at rest."""
    annotations = body["metadata"].get("annotations", {})
    until = now and annotations.get(PAUSED_UNTIL)
    return PAUSED in annotations or bool(until and now < datetime.fromisoformat(until))


def is_observed(body):
    return body["spec"].get("mode") == "Observe"


def is_enforced(body, now=None):
    return not (is_paused(body, now) or is_observed(body))


def is_retained(body, status, was_adopted=False):
    if policy := body["spec"].get("deletionPolicy"):
        return policy == "Retain"
    return was_adopted or "adopt" in body["spec"] or "adoption" in status


def is_adopting(body):
    return body["status"].get("adoption") == "Pending"


def directions_left_alone(body):
    """While an adoption is pending, the directions for which the spec has no list."""
    unmentioned = {way for way in DIRECTIONS if f"{way}Rules" not in body["spec"]}
    return unmentioned if is_adopting(body) else set()


def stopped_cuts(body):
    """The IDs of the rules and groups whose removal waits for an approval."""
    stopped = (cut for cut in body["status"].get("cuts", ()) if cut["state"] == "Stopped")
    return {its_id for cut in stopped for its_id in cut["ids"]}


def declared_rule_ids(body):
    shown = body["status"].get("rules", ())
    return {rule["securityGroupRuleID"] for rule in shown if rule.get("declared")}


def contradicts(body, group):
    """Whether the spec gives the group another name or ID, which EC2 cannot change."""
    spec = body["spec"]
    asked = spec.get("name", group.name), spec.get("adopt", {}).get("groupID", group.id)
    return asked != (group.name, group.id)


def spares(body, entry, groups):
    """Whether keepRules would spare this rule, if the spec did not declare it."""
    permission = entry.permission
    if entry.managed or (permission == DEFAULT_EGRESS and not entry.description):
        return False
    return any(
        fnmatchcase(entry.description, keep.get("description", "*"))
        and keep.get("groupID", permission.peer) == permission.peer
        and ("groupName" not in keep or _is_named(groups.get(permission.peer), keep["groupName"]))
        and keep.get("direction", permission.direction) == permission.direction
        for keep in body["spec"].get("keepRules", ())
    )


def _is_named(group, glob):
    return group is not None and fnmatchcase(group.name.lower(), glob.lower())


def tags_of(spec):
    return {each["key"]: each["value"] for each in spec.get("tags", ())}


def ready_of(body):
    conditions = body["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == "Ready"), {})
