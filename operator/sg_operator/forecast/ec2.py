"""EC2 as it would be: what is read once, with the changes of the forecast laid over it.

The number of calls grows with the VPCs, and not with the objects.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from more_itertools import map_reduce

from sg_operator.ec2.cloud import Cloud, Ec2
from sg_operator.ec2.coalescer import Coalescer
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.lookups import group_ids_by_rule_set, groups_by_object, readable_associations
from sg_operator.gather.views import Freshness
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CLUSTER_TAG
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import (
    Interface,
    LiveGroup,
    LivePrefixList,
    LiveRule,
    LiveVpc,
    Owner,
    expiry_tag_for,
)
from sg_operator.model.lookup import GroupTags
from sg_operator.model.policy.class_policy import Role
from sg_operator.model.rule import SELF, Peer, PeerKind

K = TypeVar("K")
T = TypeVar("T")
NEW_RULE = "new-"  # how the IDs of rules that are yet to be made begin


class ReadFailedError(Exception):
    """Carries an AwsError past the gatherer, which would go on with what it could read."""


class Links(NamedTuple):
    """A VPC's groups, and the groups that their rules refer to."""

    group_ids: frozenset[str]
    peer_ids: frozenset[str]


class _TagIndex:
    """Groups by their VPC and each of their tags, so that a lookup need not scan a VPC."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, ...], dict[str, LiveGroup]] = defaultdict(dict)

    def add(self, group: LiveGroup) -> None:
        for tag in group.tags.items():
            self._groups[group.vpc_id, *tag][group.id] = group

    def candidates(self, wanted: GroupTags, vpc_id: str) -> dict[str, LiveGroup]:
        """The groups that were added with the rarest of a lookup's tags, by ID."""
        return min((self._groups[vpc_id, *tag] for tag in wanted.tags), key=len, default={})


class ForecastEc2:
    """One account and region: cached reads, with simulated changes on top. Call `load` first."""

    def __init__(self, ec2: Ec2, settings: Settings) -> None:
        """Set up the caches, so that each fact is read from EC2 at most once."""
        self.region, self.place = ec2.region, str(ec2)
        self.may_read_interfaces = True
        self.owned: Mapping[Key, list[LiveGroup]] = {}  # by their tags, before any change
        self._ec2, self._read, self._settings = ec2, ec2.read, settings
        self._tagged: Mapping[Key, list[LiveGroup]] = {}
        self._answers: dict[Hashable, asyncio.Future[Any]] = {}
        self._visible = _cached_batches(ec2.read.visible_groups_by_id)
        self._rules = _cached_batches(ec2.read.rules_by_group)
        self._lists = _cached_batches(ec2.read.prefix_lists)
        self._named_lists = _cached_batches(self._fetch_named_lists)
        self._interfaces = _cached_batches(self._fetch_interfaces)
        self._associations = _cached_batches(partial(readable_associations, ec2.read))
        self._referrers = _cached_batches(self._fetch_referrers)
        self._read_groups: dict[str, LiveGroup] = {}
        self._read_rules: dict[str, list[LiveRule]] = {}
        self._read_by_tag = _TagIndex()
        self.forget_changes()

    def forget_changes(self) -> None:
        """Drop the simulated changes and keep the cached reads, so a forecast can start again."""
        self._changed_groups: dict[str, LiveGroup | None] = {}  # None is deleted
        self._new_groups: dict[str, dict[str, LiveGroup]] = defaultdict(dict)  # by VPC and name
        self._changed_rules: dict[str, list[LiveRule]] = {}
        self._changed_by_tag = _TagIndex()
        self._numbers = count(1)

    async def load(self) -> None:
        """Read the groups that have the tags of this cluster, or of the one that it takes from."""
        groups, cluster = (
            await self._read_cached("tagged", self._fetch_tagged),
            self._settings.cluster_name,
        )
        self._tagged = groups_by_object(groups)
        self.owned = groups_by_object(
            group for group in groups if group.tags[CLUSTER_TAG] == cluster
        )
        self._read_groups = {group.id: group for group in groups}

    # What the gatherer asks

    async def account(self) -> str:
        return await self._read_cached("account", self._ec2.account)

    async def current_account(self) -> str:
        return await self.account()

    async def group(self, group_id: str) -> LiveGroup | None:
        group = await self.visible(group_id)
        return group if group and group.account == await self.account() else None

    async def visible(self, group_id: str) -> LiveGroup | None:
        if group_id in self._changed_groups:
            return self._changed_groups[group_id]
        return self._read_groups.get(group_id) or await self._visible.get(group_id)

    async def groups_of(self, key: Key) -> list[LiveGroup]:
        """Like a sweep's view, this knows only this cluster and the one that it takes from."""
        current = self._with_changes(self._tagged.get(key, ()))
        return [group for group in current if group.owner and group.owner.key == key]

    async def group_named(
        self, name: str, vpc_id: str, account: str | None = None
    ) -> LiveGroup | None:
        """Find a group, existing or simulated, by its name in a VPC. Case is ignored."""
        own_account, name = await self.account(), name.lower()
        found = [(await self.groups_in(vpc_id)).get((account or own_account, name))]
        found += [self._new_groups[vpc_id].get(name)] if account in (None, own_account) else []
        return next(iter(self._with_changes(filter(None, found))), None)

    async def groups_tagged(self, wanted: GroupTags, vpc_id: str) -> list[LiveGroup]:
        own_account = await self.account()
        await self.groups_in(vpc_id)  # which indexes them
        candidates = self._read_by_tag.candidates(wanted, vpc_id)
        groups = self._with_changes(
            (candidates | self._changed_by_tag.candidates(wanted, vpc_id)).values()
        )
        return [
            group for group in groups if group.account == own_account and wanted.matches(group.tags)
        ]

    async def groups_referring_to(self, group_id: str) -> list[LiveGroup]:
        def still_refers(group: LiveGroup) -> bool:
            rules = self._changed_rules.get(group.id)
            return rules is None or any(live.rule.peer.value == group_id for live in rules)

        referrers = self._with_changes(await self._referrers.get(group_id) or ())
        return sorted(filter(still_refers, referrers), key=lambda group: group.id)

    async def groups_with_rules_of(self, rule_set: Owner) -> list[str]:
        fetch = partial(self._fetch_groups_by_rule_set, rule_set.cluster)
        by_rule_set = await self._read_cached(("rule sets", rule_set.cluster), fetch)
        return [
            group_id for group_id in by_rule_set.get(rule_set, ()) if not self.is_deleted(group_id)
        ]

    async def rules(self, group_id: str, *, expect_some: bool = False) -> list[LiveRule]:
        if group_id not in self._changed_rules:
            self._read_rules[group_id] = await self._rules.get(group_id) or []
        # They may have changed meanwhile.
        return self._changed_rules.get(group_id, self.rules_before(group_id))

    async def rules_to(
        self, peer: Peer, group_ids: Sequence[str]
    ) -> Callable[[str], list[LiveRule]]:
        """Read those groups' rules, and return a function that gives one group's to `peer`."""
        rules_by_group = dict(
            zip(group_ids, await asyncio.gather(*map(self.rules, group_ids)), strict=True)
        )
        return lambda group_id: [
            live for live in rules_by_group[group_id] if live.rule.peer == peer
        ]

    async def interfaces_using(self, group_id: str) -> list[Interface]:
        """The interfaces that use a group. Empty if IAM denies it: see `may_read_interfaces`."""
        return await self._interfaces.get(group_id) or []

    async def associated_vpcs(self, group_id: str) -> list[str] | None:
        return await self._associations.get(group_id)

    async def prefix_list(self, list_id: str) -> LivePrefixList | None:
        return await self._lists.get(list_id)

    async def prefix_lists_named(self, name: str) -> list[LivePrefixList]:
        return await self._named_lists.get(name) or []

    async def vpcs(self) -> list[LiveVpc]:
        return await self._read_cached("vpcs", self._read.vpcs)

    async def default_vpc_id(self) -> str | None:
        return await self._read_cached("default VPC", self._read.default_vpc_id)

    async def is_dual_stack(self, vpc_id: str) -> bool:
        return await self._read_cached(("IPv6", vpc_id), lambda: self._read.is_dual_stack(vpc_id))

    # What only the forecast asks

    async def groups_in(self, vpc_id: str) -> Mapping[tuple[str, str], LiveGroup]:
        """A VPC's groups before any change, by account and by name in lower case."""

        async def fetch() -> dict[tuple[str, str], LiveGroup]:
            groups = await self._read.groups({"vpc-id": [vpc_id]})
            for group in groups:
                self._read_by_tag.add(group)
            return {(group.account, group.name.lower()): group for group in groups}

        return await self._read_cached(("groups", vpc_id), fetch)

    async def links_of(self, vpc_id: str) -> Links:
        """A VPC's groups and their peers, before any change."""

        async def collect() -> Links:
            groups = (await self.groups_in(vpc_id)).values()
            peer_ids = frozenset[str]().union(*(group.referenced_groups for group in groups))
            return Links(frozenset(group.id for group in groups), peer_ids)

        return await self._read_cached(("links", vpc_id), collect)

    async def prefix_lists(self, list_ids: Iterable[str]) -> dict[str, LivePrefixList]:
        return {
            prefix_list.id: prefix_list
            for prefix_list in await self._lists.get_all(list_ids)
            if prefix_list
        }

    async def entries_of(self, list_id: str) -> list[Peer] | None:
        """The ranges in a prefix list, or None if they may not be read."""
        fetch = partial(self._read.prefix_list_entries, list_id)
        return await _if_allowed(self._read_cached(("entries", list_id), fetch))

    async def blocks_of(self, vpc_id: str) -> Sequence[Peer]:
        """A VPC's blocks, or none if they may not be read."""
        vpcs = await _if_allowed(self.vpcs()) or ()
        return next((vpc.blocks for vpc in vpcs if vpc.id == vpc_id), ())

    async def name_of(self, peer: Peer) -> str | None:
        """The name of a group or a prefix list, if it may be read."""
        is_group = peer.kind is PeerKind.GROUP
        read = self.visible(peer.value) if is_group else self.prefix_list(peer.value)
        found: LiveGroup | LivePrefixList | None = await _if_allowed(read)
        return found.name if found else None

    def rules_before(self, group_id: str) -> list[LiveRule]:
        """The rules that a planned group had before any change. A new group had none."""
        return self._read_rules.get(group_id, [])

    def is_deleted(self, group_id: str) -> bool:
        return self._changed_groups.get(group_id, True) is None

    # Changes

    def create(self, group: LiveGroup, rules: Sequence[LiveRule]) -> None:
        self._new_groups[group.vpc_id][group.name.lower()] = group
        self._changed_rules[group.id] = list(rules)
        self.update(group)

    def update(self, group: LiveGroup) -> None:
        self._changed_groups[group.id] = group
        self._changed_by_tag.add(group)

    def delete(self, group_id: str) -> None:
        self._changed_groups[group_id], self._changed_rules[group_id] = None, []

    def set_rules(self, group_id: str, rules: Iterable[LiveRule]) -> None:
        self._changed_rules[group_id] = list(rules)

    def apply(self, plan: GroupPlan, group_id: str) -> None:
        """Make a plan's changes to a group's rules in memory, so that later plans see them.

        That covers removals, tags, descriptions, handovers to other objects, and additions, which
        get placeholder IDs.
        """
        removed = set(plan.rules.remove)
        rules = {live: live for live in plan.snapshot.rules if live not in removed}
        for live in plan.rules.mark:
            end = expiry_tag_for(plan.end_among_all(live))
            rules[live] = rules[live]._replace(managed=True, expiry_tag=end)
        for live, description in plan.rules.describe:
            rules[live] = rules[live]._replace(description=description)
        for live, new_owner in plan.handovers.items():
            rules[live] = rules[live]._replace(owner=new_owner)
        for live, key, value in plan.retags:
            rules[live] = rules[live].with_tags({key: value})
        own_group = Peer(PeerKind.GROUP, group_id)
        added = (
            LiveRule(
                f"{NEW_RULE}{next(self._numbers)}",
                wanted.rule._replace(peer=own_group) if wanted.rule.peer == SELF else wanted.rule,
                wanted.description,
                managed=True,
                user_id=wanted.user_id,
                owner=plan.snapshot.request.rule_owner,
                expiry_tag=expiry_tag_for(wanted.expires_at),
                tags=tuple(sorted(wanted.tags_at_creation)),
            )
            for wanted in plan.rules.add
        )
        self.set_rules(group_id, [*rules.values(), *added])

    def _with_changes(self, groups: Iterable[LiveGroup]) -> list[LiveGroup]:
        """The groups as the forecast has left them: with their new tags, and none deleted."""
        return list(filter(None, (self._changed_groups.get(group.id, group) for group in groups)))

    async def _read_cached(self, cache_key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        """Call `fetch` the first time that a key is asked for, and share its answer after."""
        if cache_key not in self._answers:
            self._answers[cache_key] = asyncio.ensure_future(_abort_on_aws_error(fetch()))
        answer: T = await self._answers[cache_key]
        return answer

    async def _fetch_tagged(self) -> list[LiveGroup]:
        cluster, other = self._settings.cluster_name, self._settings.take_over_from
        return await self._read.own(await self._read.groups_of_cluster(cluster, also=other))

    async def _fetch_groups_by_rule_set(self, cluster_name: str) -> dict[Owner, list[str]]:
        return group_ids_by_rule_set(await self._read.rules_of_rule_sets(cluster_name))

    async def _fetch_named_lists(self, names: list[str]) -> dict[str, list[LivePrefixList]]:
        return map_reduce(
            await self._read.prefix_lists_named(names), lambda prefix_list: prefix_list.name
        )

    async def _fetch_referrers(self, group_ids: list[str]) -> dict[str, list[LiveGroup]]:
        groups = await self._read.groups_referring_to(group_ids)
        pairs = ((peer, group) for group in groups for peer in group.referenced_groups)
        return map_reduce(pairs, itemgetter(0), itemgetter(1))

    async def _fetch_interfaces(self, group_ids: list[str]) -> dict[str, list[Interface]]:
        """Read the interfaces that use these groups, by group ID.

        A forecast can do without them, so a denial is noted and the read is not tried again.
        """
        try:
            found = await self._read.interfaces_using(group_ids) if self.may_read_interfaces else []
        except AwsError as error:
            if error.fault is not Fault.DENIED:
                raise
            found, self.may_read_interfaces = [], False
        pairs = ((group_id, interface) for interface in found for group_id in interface.group_ids)
        return map_reduce(pairs, itemgetter(0), itemgetter(1))


class ForecastCloud(Freshness):
    """The accounts and regions of a forecast. No read of theirs is stale."""

    def __init__(self, cloud: Cloud, settings: Settings, own_account: str) -> None:
        self._cloud, self._settings, self._own_account = cloud, settings, own_account
        self._places: dict[tuple[str, str], ForecastEc2] = {}  # by account and region

    def ec2(self, region: str | None, role: Role | None) -> ForecastEc2:
        """The one view of an account and region, read through the first role that asks for it.

        A role is assumed only for another account.
        """
        account = role.account if role else self._own_account
        place = account, region or self._cloud.ec2().region
        if place not in self._places:
            ec2 = self._cloud.ec2(region, None if account == self._own_account else role)
            self._places[place] = ForecastEc2(ec2, self._settings)
        return self._places[place]

    def forget_changes(self) -> None:
        for place in self._places.values():
            place.forget_changes()

    def is_absent(self, group_id: str) -> bool:
        return any(place.is_deleted(group_id) for place in self._places.values())


def _cached_batches(fetch: Callable[[list[K]], Awaitable[Mapping[K, T]]]) -> Coalescer[K, T]:
    """Wrap a bulk read so that concurrent callers share calls, and no key is read twice."""
    return Coalescer[K, T](lambda keys: _abort_on_aws_error(fetch(keys))).remembering()


async def _if_allowed(read: Awaitable[T]) -> T | None:
    """Await a read that a forecast can do without. None if it is denied or finds nothing."""
    try:
        return await read
    except ReadFailedError as failure:
        error: AwsError = failure.args[0]
        if error.fault is not Fault.DENIED and not error.code.endswith("NotFound"):
            raise
        return None


async def _abort_on_aws_error(read: Awaitable[T]) -> T:
    """Await a read, and turn an AwsError into the ReadFailedError that ends the forecast."""
    try:
        return await read
    except AwsError as error:
        raise ReadFailedError(error) from error
