"""The questions that one reconcile asks. Concurrent ones of a kind share their calls."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from sg_operator.ec2.coalescer import Coalescer
from sg_operator.ec2.reader import Reader
from sg_operator.model.live import Interface, LiveGroup, LiveRule, Owner

K = TypeVar("K")
V = TypeVar("V")

_DEFAULT_VPC_SECONDS = 60


class _Name(NamedTuple):
    name: str
    vpc_id: str
    account: str | None


class Lookups:
    def __init__(self, read: Reader) -> None:
        self._read = read
        self._groups = Coalescer(read.groups_by_id)
        self._rules = Coalescer(read.rules_by_group)
        self._owned = Coalescer(self._fetch_owned)
        self._named = Coalescer(self._fetch_named)
        self._interfaces = Coalescer(self._fetch_interfaces)
        self._referrers = Coalescer(self._fetch_referrers)
        self._default_vpc: tuple[str | None, float] = (None, 0)
        self._asking_default_vpc = asyncio.Lock()

    async def group(self, group_id: str) -> LiveGroup | None:
        return await self._groups.get(group_id)

    async def rules(self, group_id: str) -> list[LiveRule]:
        return await self._rules.get(group_id) or []

    async def groups_of(self, owner: Owner) -> list[LiveGroup]:
        return await self._owned.get(owner) or []

    async def group_named(
        self, name: str, vpc_id: str, account: str | None = None
    ) -> LiveGroup | None:
        """This account's group, unless `account` is another."""
        return await self._named.get(_Name(name, vpc_id, account))

    async def interfaces_using(self, group_id: str) -> list[Interface]:
        return await self._interfaces.get(group_id) or []

    async def groups_referring_to(self, group_id: str) -> list[LiveGroup]:
        return await self._referrers.get(group_id) or []

    async def default_vpc_id(self) -> str | None:
        now = asyncio.get_running_loop().time
        async with self._asking_default_vpc:
            vpc_id, asked_at = self._default_vpc
            if vpc_id is None or now() > asked_at + _DEFAULT_VPC_SECONDS:
                self._default_vpc = await self._read.default_vpc_id(), now()
            return self._default_vpc[0]

    async def _fetch_owned(self, owners: list[Owner]) -> dict[Owner, list[LiveGroup]]:
        groups = await self._read.groups_of_owners(owners)
        return _index(groups, lambda group: filter(None, [group.owner]))

    async def _fetch_named(self, keys: list[_Name]) -> dict[_Name, LiveGroup]:
        scopes = _index(keys, lambda key: [(key.vpc_id, key.account)])
        return {
            _Name(name, *scope): group
            for scope, in_scope in scopes.items()
            for name, group in (
                await self._read.groups_named([each.name for each in in_scope], *scope)
            ).items()
        }

    async def _fetch_interfaces(self, group_ids: list[str]) -> dict[str, list[Interface]]:
        return _index(await self._read.interfaces_using(group_ids), lambda each: each.group_ids)

    async def _fetch_referrers(self, group_ids: list[str]) -> dict[str, list[LiveGroup]]:
        groups = await self._read.groups_referring_to(group_ids)
        return _index(groups, lambda group: group.referenced_groups)


def _index(items: Iterable[V], keys_of: Callable[[V], Iterable[K]]) -> dict[K, list[V]]:
    index = defaultdict(list)
    for item in items:
        for key in keys_of(item):
            index[key].append(item)
    return index
