"""Which objects a hint is about. IDs are unique, so it matters not which account they are in."""

from collections.abc import Iterator, Mapping, Sequence

from sg_operator.controller.sources.events.records import GroupName, Subject
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Reason
from sg_operator.model.stored.holder import RuleHolder

Callers = Mapping[Subject, str | None]

_REFUSED = (Reason.ACCESS_DENIED, Reason.AWS_ERROR, Reason.QUOTA_EXCEEDED, Reason.THROTTLED)


def concerned(holders: Sequence[RuleHolder], heard: Callers) -> dict[Key, str | None]:
    """Each group's owner, observers and rule sets, with the caller to name."""
    groups = dict(_through_rules_and_names(holders, heard)) | dict(heard)
    return {
        holder.key: groups[group_id]
        for holder in holders
        for group_id in (*(holder.status.former_ids or ()), holder.status.id)
        if group_id and group_id in groups
    }


def is_worth_a_look(holder: RuleHolder) -> bool:
    """False if it would repeat a write that fails: no message may hurry such a retry."""
    return not holder.deleting and holder.reason not in _REFUSED


def _through_rules_and_names(
    holders: Sequence[RuleHolder], heard: Callers
) -> Iterator[tuple[Subject, str | None]]:
    has_rules = any(isinstance(each, str) and each.startswith("sgr-") for each in heard)
    has_names = any(isinstance(each, GroupName) for each in heard)
    for status in (each.status for each in holders if has_rules or has_names):
        account, region = status.place
        aliases: list[Subject] = [each.id for each in status.rules or ()] if has_rules else []
        if account and region and status.name:
            aliases.append(GroupName(account, region, status.name.lower()))
        yield from ((status.id, heard[each]) for each in aliases if status.id and each in heard)
