"""Reads that a question can do without."""

from collections.abc import Awaitable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import TypeVar

from sg_operator.analysis.firewall import Applied
from sg_operator.cli.remote.account import Account
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.reader import Filters
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.rule import Peer

T = TypeVar("T")


@dataclass
class Reads:
    account: Account
    applied: Mapping[str, Applied] = field(default_factory=dict)  # by the ID of the group
    deleted: Set[str] = frozenset()  # the groups that the manifests would delete
    failures: dict[str, str] = field(default_factory=dict)  # why, by what was not read

    async def if_allowed(self, what: str, read: Awaitable[T]) -> T | None:
        try:
            return await read
        except AwsError as error:
            if error.fault is not Fault.DENIED and not error.code.endswith("NotFound"):
                raise
            cause = f"it needs {error.action}" if error.fault is Fault.DENIED else error.code
            self.failures[what] = f"Could not read {what}: {cause}."
            return None

    async def groups(self, filters: Filters) -> dict[str, LiveGroup]:
        """The live groups that match, and that the manifests would not delete."""
        read = await self.account.read.groups(filters)
        return {group.id: group for group in read if group.id not in self.deleted}

    async def rules(self, group_ids: Iterable[str]) -> dict[str, Sequence[LiveRule]]:
        wanted = set(group_ids)
        read = self.account.read.rules_by_group(sorted(wanted - self.applied.keys()))
        return self.with_applied(await self.if_allowed("the rules", read) or {}, wanted)

    def with_applied(
        self, live: Mapping[str, Sequence[LiveRule]], group_ids: Iterable[str]
    ) -> dict[str, Sequence[LiveRule]]:
        return {**live, **{e: self.applied[e].rules for e in group_ids if e in self.applied}}

    def within_quota(
        self, rules: Mapping[str, Sequence[LiveRule]]
    ) -> dict[str, Sequence[LiveRule]]:
        """Some groups' rules, less the additions for which the forecast found no room."""
        return {
            group_id: [live for live in its if live not in applied.without_room]
            if (applied := self.applied.get(group_id))
            else its
            for group_id, its in rules.items()
        }

    async def entries(self, list_ids: Iterable[str]) -> dict[str, Sequence[Peer]]:
        found = {
            each: await self.if_allowed(each, self.account.read.prefix_list_entries(each))
            for each in sorted(list_ids)
        }
        return {list_id: entries for list_id, entries in found.items() if entries is not None}
