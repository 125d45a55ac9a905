"""The rules that earlier sweeps read, which spare a sweep most reads of rules.

A group's own description shows any change but one to a rule's ID or tags. To find those, the groups
take turns at being read in full.
"""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import NamedTuple

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.journal import monotonic
from sg_operator.model.base.key import Key
from sg_operator.model.live import LiveGroup, LiveRule, digest_of
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.context import Context

_LONGEST_UNREAD_SECONDS = 600
_SWEEPS_PER_ROUND = 16  # eight minutes, at the default interval
_SMALLEST_SHARE = 20  # fewer groups would be the same one call

Rules = Mapping[str, Sequence[LiveRule]]


class _Reading(NamedTuple):
    group: LiveGroup
    rules: Sequence[LiveRule]
    time: float


class RuleMemory:
    """For one kind's sweeps of one account and region."""

    def __init__(self, context: Context, ec2: Ec2) -> None:
        self._context, self._ec2 = context, ec2
        self._readings: dict[str, _Reading] = {}
        self._versions: dict[Key, str] = {}  # of the objects that the readings left at rest
        self._unchanged: set[str] = set()  # the groups whose last reading has just been used again

    async def rules_of(
        self, groups: Mapping[str, LiveGroup], resources: Sequence[RuleHolder]
    ) -> Rules:
        """Of those `groups` that these objects record."""
        ids = {each.status.id for each in resources if each.status.id and each.status.id in groups}
        stirred = {e.status.id for e in resources if self._versions.get(e.key) != e.version}
        usable = [each for each in ids - stirred if each and self._still_holds(groups[each])]
        usable.sort(key=lambda each: (self._readings[each].time, each))
        share = max(_SMALLEST_SHARE, ceil(len(ids) / _SWEEPS_PER_ROUND))
        readings = {each: self._readings[each] for each in usable[share:]}
        self._readings, self._unchanged, now = readings, set(readings), monotonic()
        self._versions = {}

        read = await self._ec2.read.rules_by_group(sorted(ids - readings.keys()))
        for group_id, rules in read.items():
            forms = ((e.rule.traffic, e.rule.peer.value, e.description) for e in rules)
            if digest_of(forms) == groups[group_id].rule_digest:  # the two reads agree
                readings[group_id] = _Reading(groups[group_id], rules, now)
        return {**{group_id: each.rules for group_id, each in readings.items()}, **read}

    def is_unchanged(self, resource: RuleHolder) -> bool:
        """True if it was at rest at the last sweep, and both it and its group are as they were."""
        return resource.status.id in self._unchanged

    def found_at_rest(self, resource: RuleHolder) -> None:
        """The group of any other object is read in full by the next sweep."""
        self._versions[resource.key] = resource.version

    def _still_holds(self, group: LiveGroup) -> bool:
        if (reading := self._readings.get(group.id)) is None or reading.group != group:
            return False
        # The next sweep may come too late, and takes time itself.
        margin = 2 * self._context.settings.drift_interval.total_seconds()
        is_recent = monotonic() + margin < reading.time + _LONGEST_UNREAD_SECONDS
        return is_recent and self._context.journals.of(group.id).is_blank
