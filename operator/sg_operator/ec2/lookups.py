"""The questions that one reconcile asks. Concurrent ones of a kind share their calls.

Every answer includes this process's recent writes, whether or not EC2's reads show them yet.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from cachetools import TTLCache
from more_itertools import map_reduce

from sg_operator.ec2.coalescer import Coalescer
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.journal import Journals, monotonic
from sg_operator.ec2.reader import MAX_FILTER_VALUES, Reader
from sg_operator.ec2.turns import turn_at
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import ProblemError, inconclusive_problem
from sg_operator.model.live import Interface, LiveGroup, LivePrefixList, LiveRule, LiveVpc, Owner
from sg_operator.model.lookup import GroupTags
from sg_operator.model.rule import Peer

K = TypeVar("K")
V = TypeVar("V")

_Tag = tuple[str, str]

_VPC_SECONDS = 60
_MANY_REFERRERS = 10


class _Name(NamedTuple):
    name: str
    vpc_id: str
    account: str | None


class Lookups:
    """The operator's view of one account and region. `place` names the region and the role."""

    def __init__(self, read: Reader, journals: Journals, place: str) -> None:
        self.region, self.place = read.region, place
        self._read = read
        self._journals = journals
        self._known_groups: Mapping[str, LiveGroup] = {}
        self._known_rules: Mapping[str, Sequence[LiveRule]] = {}
        self._shared_rules: Mapping[str, Sequence[LiveRule]] = {}
        self._known_names: Mapping[_Name, LiveGroup] = {}
        self._known_owners: Mapping[Key, list[LiveGroup]] | None = None
        self._visible = Coalescer(read.visible_groups_by_id)
        self._groups = Coalescer(read.groups_by_id)
        self._rules = Coalescer(read.rules_by_group)
        self._owned = Coalescer(self._fetch_owned)
        self._named = Coalescer(self._fetch_named)
        self._interfaces = Coalescer(self._fetch_interfaces)
        self._associations = Coalescer(partial(readable_associations, read))
        self._referrers = Coalescer(self._fetch_referrers)
        self._tagged = Coalescer(self._fetch_tagged)
        self._lists = Coalescer(self._fetch_lists)
        self._lists_by_id = Coalescer(read.prefix_lists)
        self._rule_set_groups = Coalescer(self._fetch_rule_set_groups)
        self._vpcs = Coalescer(self._fetch_vpcs)
        self._vpc_facts: TTLCache[str | None, Any] = TTLCache(1000, _VPC_SECONDS, monotonic)
        self._asking_about_vpcs = asyncio.Lock()
        self._large_reads: set[asyncio.Task[Any]] = set()

    def with_known_groups(
        self, groups: Mapping[str, LiveGroup], rules: Mapping[str, Sequence[LiveRule]]
    ) -> "Lookups":
        """A view that answers from a read of all our groups, and asks EC2 once for the rest."""
        view = copy(self)
        view._known_groups, view._known_rules = groups, rules
        view._visible, view._named = self._visible.remembering(), self._named.remembering()
        view._tagged, view._lists = self._tagged.remembering(), self._lists.remembering()
        view._vpcs, view._lists_by_id = self._vpcs.remembering(), self._lists_by_id.remembering()
        view._rule_set_groups = self._rule_set_groups.remembering()
        view._referrers = self._referrers.remembering()
        view._known_owners = groups_by_object(groups.values())
        recorded = (groups[group_id] for group_id in rules)  # by an object, and so this account's
        view._known_names = {
            _Name(group.name.lower(), group.vpc_id, None): group for group in recorded
        }
        return view

    async def account(self) -> str:
        return await self._read.account()

    async def current_account(self) -> str:
        return await self._read.current_account()

    async def group(self, group_id: str) -> LiveGroup | None:
        """One of this account's groups, by ID, or None if EC2 does not show it."""
        if self._journals.of(group_id).absent:
            return None
        return self._current(self._known_groups.get(group_id) or await self._groups.get(group_id))

    async def visible(self, group_id: str) -> LiveGroup | None:
        """A group of any account that shares a VPC with this one."""
        return self._current(self._known_groups.get(group_id) or await self._visible.get(group_id))

    async def rules(self, group_id: str, *, expect_some: bool = False) -> Sequence[LiveRule]:
        """A group's rules. With `expect_some`, a read that has none raises ProblemError."""
        if (shared := self._shared_rules.get(group_id)) is not None:
            return shared
        turn, began = turn_at(group_id), monotonic()
        until = self._journals.of(group_id).reusable_until()
        if (read := self._known_rules.get(group_id)) is None:
            read = await self._rules.get(group_id) or []
        if expect_some and not read:
            # Trusting this read would report Ready with the default egress still open.
            raise ProblemError(
                inconclusive_problem(f"EC2's answers about the rules of {group_id} disagree.")
            )
        rules = self._journals.of(group_id).merge_rules(read)
        if read and turn and turn.others_wait:
            self._journals.record(group_id).keep_read(rules, began, until)
        return rules

    def with_shared_read(self, group_id: str) -> "Lookups | None":
        """A view that has a group's rules from another task's read, if that will do.

        The read may be a minute old, so `confirm` each rule of it that matters.
        """
        turn = turn_at(group_id)
        rules = self._journals.of(group_id).reuse_read(after=turn.called_at) if turn else None
        if rules is None:
            return None
        view = copy(self)
        view._shared_rules = {group_id: rules}
        return view

    async def confirm(self, group_id: str, ids: Collection[str]) -> bool:
        """Read just these rules again, and say whether the shared read is right about them."""
        if len(ids) >= MAX_FILTER_VALUES:  # the whole group takes fewer calls
            return False
        try:
            read = await self._read.rules_with_ids(group_id, sorted(ids)) if ids else []
        except AwsError:  # the whole group is read instead, and that reports the error
            return False
        return self._journals.of(group_id).check_kept_read(ids, read)

    async def rules_to(
        self, peer: Peer, group_ids: Sequence[str]
    ) -> Callable[[str], list[LiveRule]]:
        """Each group's rules with that peer, picked out when asked for: groups can be many."""
        unknown = [group_id for group_id in group_ids if group_id not in self._known_rules]
        if (is_large := len(unknown) >= _MANY_REFERRERS) and self._large_reads:
            # Such reads are large and much alike, so all who come during one share the next.
            await asyncio.wait(self._large_reads)
        reading = asyncio.create_task(self._rules.get_all(unknown))
        if is_large:
            self._large_reads.add(reading)
            reading.add_done_callback(self._large_reads.discard)
        read = dict(zip(unknown, await reading, strict=True))
        return lambda group_id: self._journals.of(group_id).merge_rules_to(
            peer, self._known_rules.get(group_id) or read.get(group_id) or []
        )

    async def groups_of(self, key: Key) -> list[LiveGroup]:
        """This account's groups whose tags name an object of this key, in any cluster.

        A sweep's view knows only the clusters that it has read.
        """
        if self._known_owners is None:
            read = await self._owned.get(key) or []
        else:
            read = await self._read.own(self._known_owners.get(key, []))
        current = filter(None, map(self._current, read))
        return [group for group in current if group.owner and group.owner.key == key]

    async def group_named(
        self, name: str, vpc_id: str, account: str | None = None
    ) -> LiveGroup | None:
        """The group of that name in a VPC: this account's, unless `account` is another."""
        known = self._known_names.get(_Name(name.lower(), vpc_id, account))
        return self._current(known or await self._named.get(_Name(name, vpc_id, account)))

    async def groups_tagged(self, wanted: GroupTags, vpc_id: str) -> list[LiveGroup]:
        """This account's groups in a VPC that have all the wanted tags."""
        read = await self._tagged.get(max(wanted.tags, key=lambda tag: len(tag[1]))) or []
        current = filter(None, (self._current(group) for group in read if group.vpc_id == vpc_id))
        return [group for group in current if wanted.matches(group.tags)]

    async def groups_with_rules_of(self, rule_set: Owner) -> list[str]:
        """The IDs of the groups that have rules whose tags name this rule set."""
        return await self._rule_set_groups.get(rule_set) or []

    async def prefix_list(self, list_id: str) -> LivePrefixList | None:
        return await self._lists_by_id.get(list_id)

    async def prefix_lists_named(self, name: str) -> list[LivePrefixList]:
        return await self._lists.get(name) or []

    async def vpcs(self) -> list[LiveVpc]:
        return await self._vpcs.get(None) or []

    async def interfaces_using(self, group_id: str) -> list[Interface]:
        return await self._interfaces.get(group_id) or []

    async def associated_vpcs(self, group_id: str) -> list[str] | None:
        return await self._associations.get(group_id)

    async def groups_referring_to(self, group_id: str) -> list[LiveGroup]:
        return list(filter(None, map(self._current, await self._referrers.get(group_id) or [])))

    async def default_vpc_id(self) -> str | None:
        return await self._remembering(None, self._read.default_vpc_id)

    async def is_dual_stack(self, vpc_id: str) -> bool:
        return await self._remembering(vpc_id, lambda: self._read.is_dual_stack(vpc_id))

    async def _remembering(self, vpc_id: str | None, ask: Callable[[], Awaitable[V]]) -> V:
        """The cached answer about a VPC, or about the default one for None, or else `ask`'s."""
        async with self._asking_about_vpcs:
            if (answer := self._vpc_facts.get(vpc_id)) is None:
                answer = self._vpc_facts[vpc_id] = await ask()
            return answer

    def _current(self, read: LiveGroup | None) -> LiveGroup | None:
        """A group as it was read, with this process's later writes applied. None if deleted."""
        if read is None or (journal := self._journals.of(read.id)).absent:
            return None
        return read if journal.is_blank else journal.merge_group(read)

    async def _fetch_owned(self, keys: list[Key]) -> dict[Key, list[LiveGroup]]:
        return groups_by_object(await self._read.groups_of_objects(keys))

    async def _fetch_named(self, keys: list[_Name]) -> dict[_Name, LiveGroup]:
        """Read groups by name, with one question for each VPC and account."""
        scopes = _index(keys, lambda key: [(key.vpc_id, key.account)])
        return {
            _Name(name, *scope): group
            for scope, in_scope in scopes.items()
            for name, group in (
                await self._read.groups_named([key.name for key in in_scope], *scope)
            ).items()
        }

    async def _fetch_tagged(self, tags: list[_Tag]) -> dict[_Tag, list[LiveGroup]]:
        return _index(await self._read.groups_tagged(tags), lambda group: group.tags.items())

    async def _fetch_rule_set_groups(self, rule_sets: list[Owner]) -> dict[Owner, list[str]]:
        found: dict[Owner, list[str]] = {}
        for cluster, asked in _index(rule_sets, lambda rule_set: [rule_set.cluster]).items():
            keys = [rule_set.key for rule_set in asked]
            found |= group_ids_by_rule_set(await self._read.rules_of_rule_sets(cluster, keys))
        return found

    async def _fetch_lists(self, names: list[str]) -> dict[str, list[LivePrefixList]]:
        return _index(
            await self._read.prefix_lists_named(names), lambda prefix_list: [prefix_list.name]
        )

    async def _fetch_vpcs(self, _: list[None]) -> dict[None, list[LiveVpc]]:
        return {None: await self._read.vpcs()}

    async def _fetch_interfaces(self, group_ids: list[str]) -> dict[str, list[Interface]]:
        return _index(
            await self._read.interfaces_using(group_ids), lambda interface: interface.group_ids
        )

    async def _fetch_referrers(self, group_ids: list[str]) -> dict[str, list[LiveGroup]]:
        groups = await self._read.groups_referring_to(group_ids)
        return _index(groups, lambda group: group.referenced_groups)


async def readable_associations(read: Reader, group_ids: list[str]) -> dict[str, list[str]]:
    """The other VPCs of each group. Empty if EC2 will not tell, since a deletion can do without.

    An older IAM policy lacks the action, and so do some emulators.
    """
    try:
        return await read.associated_vpcs(group_ids)
    except AwsError as error:
        if error.fault is Fault.THROTTLED:
            raise
        return {}


def group_ids_by_rule_set(rules: Iterable[tuple[str, LiveRule]]) -> dict[Any, list[str]]:
    """The IDs of the groups that each rule set has rules in, from (group ID, rule) pairs."""
    return map_reduce(
        rules, lambda pair: pair[1].owner, itemgetter(0), lambda group_ids: sorted(set(group_ids))
    )


def groups_by_object(groups: Iterable[LiveGroup]) -> dict[Key, list[LiveGroup]]:
    """The groups by the namespace and name in their ownership tags, whatever the cluster."""
    return _index(groups, lambda group: [group.owner.key] if group.owner else [])


def _index(items: Iterable[V], keys_of: Callable[[V], Iterable[K]]) -> dict[K, list[V]]:
    """The items by key. An item is listed under each of the keys that `keys_of` gives for it."""
    pairs = ((key, item) for item in items for key in keys_of(item))
    return map_reduce(pairs, itemgetter(0), itemgetter(1))
