"""Which objects a hint is about. IDs are unique, so it matters not which account they are in."""

from collections.abc import Iterator, Mapping, Sequence

from sg_operator.controller.sources.events.records import GroupName, Subject
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Reason
from sg_operator.model.stored.with_rules import ResourceWithRules

Callers = Mapping[Subject, str | None]

_REFUSED = (Reason.ACCESS_DENIED, Reason.AWS_ERROR, Reason.QUOTA_EXCEEDED, Reason.THROTTLED)


def concerned(resources: Sequence[ResourceWithRules], heard: Callers) -> dict[Key, str | None]:
    """The owners, observers and rule sets of the groups in `heard`, each with the caller."""
    groups = dict(_through_rules_and_names(resources, heard)) | dict(heard)
    return {
        resource.key: groups[group_id]
        for resource in resources
        for group_id in (*(resource.status.former_ids or ()), resource.status.id)
        if group_id and group_id in groups
    }


def may_recheck(resource: ResourceWithRules) -> bool:
    """Whether a change event may queue the object. It must not hurry a failing write's retry."""
    return not resource.deleting and resource.reason not in _REFUSED


def _through_rules_and_names(
    resources: Sequence[ResourceWithRules], heard: Callers
) -> Iterator[tuple[Subject, str | None]]:
    has_rules = any(isinstance(subject, str) and subject.startswith("sgr-") for subject in heard)
    has_names = any(isinstance(subject, GroupName) for subject in heard)
    for status in (resource.status for resource in resources if has_rules or has_names):
        account, region = status.place
        aliases: list[Subject] = [rule.id for rule in status.rules or ()] if has_rules else []
        if account and region and status.name:
            aliases.append(GroupName(account, region, status.name.lower()))
        yield from ((status.id, heard[alias]) for alias in aliases if status.id and alias in heard)
