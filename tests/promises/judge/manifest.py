"""What a raw SecurityGroup asks for, apart from its rules."""

from fnmatch import fnmatchcase

from tests.promises.judge.oracle import DEFAULT_EGRESS

FINALIZER = "sg-operator.dev/finalizer"
PAUSED = "sg-operator.dev/paused"


def is_deleting(body):
    return "deletionTimestamp" in body["metadata"]


def is_guarded(body):
    return FINALIZER in body["metadata"].get("finalizers", ())


def is_paused(body):
    return PAUSED in body["metadata"].get("annotations", {})


def is_observed(body):
    return body["spec"].get("mode") == "Observe"


def is_enforced(body):
    return not (is_paused(body) or is_observed(body))


def is_retained(body, status):
    if policy := body["spec"].get("deletionPolicy"):
        return policy == "Retain"
    return "adopt" in body["spec"] or "adoption" in status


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
