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
from sg_operator.model.stored.with_rules import ResourceWithRules
from sg_operator.reconcile.context import Context

_LONGEST_UNREAD_SECONDS = 600
_SWEEPS_PER_ROUND = 16  # eight minutes, at the default interval
_SMALLEST_SHARE = 20  # fewer groups would be the same one call

Rules = Mapping[str, Sequence[LiveRule]]


class _Reading(NamedTuple):
    """A group and its rules as one sweep read them, with the monotonic time of the read."""

    group: LiveGroup
    rules: Sequence[LiveRule]
    time: float


class RuleMemory:
    """A cache of groups' rules, for one kind's sweeps of one account and region."""

    def __init__(self, context: Context, ec2: Ec2) -> None:
        self._context, self._ec2 = context, ec2
        self._readings: dict[str, _Reading] = {}
        self._versions: dict[Key, str] = {}  # of the objects that the readings left at rest
        self._unchanged: set[str] = set()  # the groups whose last reading has just been used again

    async def rules_of(
        self, groups: Mapping[str, LiveGroup], resources: Sequence[ResourceWithRules]
    ) -> Rules:
        """The rules of those `groups` that these objects record, from the cache or from EC2.

        A group is read again if it or its object has changed, or if the object was not at rest. So
        is a share of the others, oldest first.
        """
        ids = {
            resource.status.id
            for resource in resources
            if resource.status.id and resource.status.id in groups
        }
        unsettled = {
            resource.status.id
            for resource in resources
            if self._versions.get(resource.key) != resource.version
        }
        usable = [
            group_id
            for group_id in ids - unsettled
            if group_id and self._is_reading_current(groups[group_id])
        ]
        usable.sort(key=lambda group_id: (self._readings[group_id].time, group_id))
        share = max(_SMALLEST_SHARE, ceil(len(ids) / _SWEEPS_PER_ROUND))
        readings = {group_id: self._readings[group_id] for group_id in usable[share:]}
        self._readings, self._unchanged, now = readings, set(readings), monotonic()
        self._versions = {}

        read = await self._ec2.read.rules_by_group(sorted(ids - readings.keys()))
        for group_id, rules in read.items():
            forms = ((live.rule.traffic, live.rule.peer.value, live.description) for live in rules)
            if digest_of(forms) == groups[group_id].rule_digest:  # the two reads agree
                readings[group_id] = _Reading(groups[group_id], rules, now)
        return {**{group_id: reading.rules for group_id, reading in readings.items()}, **read}

    def is_unchanged(self, resource: ResourceWithRules) -> bool:
        """True if the object was at rest at the last sweep, and it and its group are the same."""
        return resource.status.id in self._unchanged

    def found_at_rest(self, resource: ResourceWithRules) -> None:
        """Note that the object needs no reconcile, so the next sweep may reuse its rules.

        The group of any other object is read in full by the next sweep.
        """
        self._versions[resource.key] = resource.version

    def _is_reading_current(self, group: LiveGroup) -> bool:
        """Whether a group's cached rules can be used: it looks the same, and they are recent.

        They cannot if this process has lately written to the group.
        """
        if (reading := self._readings.get(group.id)) is None or reading.group != group:
            return False
        # The next sweep may come too late, and takes time itself.
        margin = 2 * self._context.settings.drift_interval.total_seconds()
        is_recent = monotonic() + margin < reading.time + _LONGEST_UNREAD_SECONDS
        return is_recent and self._context.journals.of(group.id).is_blank
