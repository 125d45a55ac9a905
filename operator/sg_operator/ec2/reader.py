"""Every read of EC2. IDs go in filters: there, a missing one is left out and fails nothing.

EC2 shows a shared VPC's owner the participants' groups too. Their names and tags are the
participants' to choose, so they are left out wherever a group could be taken for one of ours.
"""

import re
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
)
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

from more_itertools import chunked, map_reduce

from sg_operator.ec2 import shapes
from sg_operator.ec2.caller import Caller
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CLUSTER_TAG, NAME_TAG, NAMESPACE_TAG
from sg_operator.model.live import Interface, LiveGroup, LivePrefixList, LiveRule, LiveVpc
from sg_operator.model.rule import Peer, PeerKind

PAGE_SIZE = 1000
# A group carries all its rules, and parsing a page is the peak of memory.
_GROUPS_PER_PAGE = 500
_RULES_PER_PAGE = 6000
_SMALLEST_PAGE = 5  # EC2's
MAX_FILTER_VALUES = 200
_MAX_FILTER_LENGTH = 255
_KEYS_ASKED_APART = 3  # with more, one call for them all is worth the groups that it reads in vain

_chunks = partial(chunked, n=MAX_FILTER_VALUES)
Filters = Mapping[str, Iterable[str]]


@dataclass
class Reader:
    _call: Caller
    _partition: str
    region: str
    account: Callable[[], Awaitable[str]]
    current_account: Callable[[], Awaitable[str]]

    async def own(self, groups: Collection[LiveGroup]) -> list[LiveGroup]:
        """The groups among these that belong to this account."""
        if not groups:
            return []
        account = await self.account()
        if any(group.account != account for group in groups):  # or the credentials have changed
            account = await self.current_account()
        return [group for group in groups if group.account == account]

    async def groups(self, filters: Filters, rules_each: float = 0) -> list[LiveGroup]:
        """The matching groups of any account. `rules_each`, an estimate, sets the page size."""
        size = min(_GROUPS_PER_PAGE, max(_SMALLEST_PAGE, int(_RULES_PER_PAGE / (rules_each or 1))))
        return [
            shapes.read_group(shape, self._partition, self.region)
            async for shape in self._items(
                "DescribeSecurityGroups", "SecurityGroups", filters, MaxResults=size
            )
        ]

    async def groups_by_id(self, group_ids: Iterable[str]) -> dict[str, LiveGroup]:
        """This account's groups with those IDs."""
        visible = await self.visible_groups_by_id(group_ids)
        return {group.id: group for group in await self.own(visible.values())}

    async def visible_groups_by_id(self, group_ids: Iterable[str]) -> dict[str, LiveGroup]:
        return {
            group.id: group
            for chunk in _chunks(group_ids)
            for group in await self.groups({"group-id": chunk})
        }

    async def groups_of_cluster(
        self,
        cluster_name: str,
        namespaces: Collection[str] = (),
        rules_each: float = 0,
        also: str | None = None,
    ) -> list[LiveGroup]:
        """The groups with a cluster's tag, or that of `also`. `own` picks out this account's.

        Other accounts' groups are left in, so that a sweep at rest need not ask STS.
        """
        cluster_names = list(filter(None, [cluster_name, also]))
        cluster = {f"tag:{CLUSTER_TAG}": cluster_names}
        if not namespaces:
            return await self.groups(cluster, rules_each)
        return [
            group
            for chunk in chunked(namespaces, MAX_FILTER_VALUES - len(cluster_names))
            for group in await self.groups({**cluster, f"tag:{NAMESPACE_TAG}": chunk}, rules_each)
        ]

    async def groups_by_owner(self, cluster_name: str) -> dict[Key, list[LiveGroup]]:
        """This account's groups with a cluster's tags, by the object that those name."""
        groups = await self.own(await self.groups_of_cluster(cluster_name))
        owned = (
            (group.owner.key, group)
            for group in groups
            if group.owner and group.owner.cluster == cluster_name
        )
        return map_reduce(owned, itemgetter(0), itemgetter(1))

    async def groups_of_objects(self, keys: Iterable[Key]) -> list[LiveGroup]:
        """This account's groups whose tags name those objects in any cluster, and perhaps more."""
        found = {
            group.id: group
            for filters in _filters_for_objects(keys)
            for group in await self.groups(filters)
        }
        return await self.own(found.values())

    async def groups_named(
        self, names: Collection[str], vpc_id: str, account: str | None = None
    ) -> dict[str, LiveGroup]:
        """The groups with these names in a VPC, by the name as it was given.

        They are those of `account`, which by default is this one.
        Names are unique whatever their case, but filters mind case and have wildcards. So
        punctuation is asked for as `?`, and after a miss the letters are too.
        """
        found: dict[str, LiveGroup] = {}
        for to_wildcard in ("[^0-9A-Za-z]", "[^0-9]"):
            patterns = {
                re.sub(to_wildcard, "?", name) for name in names if name.lower() not in found
            }
            for chunk in chunked(sorted(patterns), MAX_FILTER_VALUES - 1):  # and the VPC's ID
                groups = await self.groups({"vpc-id": [vpc_id], "group-name": chunk})
                found |= await self.by_name(groups, account)
        return {name: found[name.lower()] for name in names if name.lower() in found}

    async def by_name(
        self, groups: Collection[LiveGroup], account: str | None = None
    ) -> dict[str, LiveGroup]:
        """One account's groups among those of a VPC, by their names in lower case."""
        of_account = (
            [group for group in groups if group.account == account]
            if account
            else await self.own(groups)
        )
        return {group.name.lower(): group for group in of_account}

    async def groups_tagged(self, tags: Iterable[tuple[str, str]]) -> list[LiveGroup]:
        """This account's groups that have any of these tags, and perhaps more."""
        values = map_reduce(tags, itemgetter(0), lambda tag: wildcard_filter(tag[1]), set)
        apart = {
            key: sorted(patterns)
            for key, patterns in values.items()
            if len(values) <= _KEYS_ASKED_APART and "*" not in patterns and 0 < len(key) <= 128
        }
        others = sorted({wildcard_filter(key) for key in values.keys() - apart.keys()})
        questions = [
            *((f"tag:{key}", patterns) for key, patterns in apart.items()),
            ("tag-key", others),
        ]
        found = {
            group.id: group
            for name, patterns in questions
            for chunk in _chunks(patterns)
            for group in await self.groups({name: chunk})
        }
        return await self.own(found.values())

    async def rules_by_group(self, group_ids: Iterable[str]) -> dict[str, list[LiveRule]]:
        rules: dict[str, list[LiveRule]] = {group_id: [] for group_id in group_ids}
        for chunk in _chunks(rules):
            async for shape in self._items(
                "DescribeSecurityGroupRules", "SecurityGroupRules", {"group-id": chunk}
            ):
                rules[shape["GroupId"]].append(shapes.read_rule(shape))
        return rules

    async def rules_with_ids(self, group_id: str, rule_ids: list[str]) -> list[LiveRule]:
        filters = {"group-id": [group_id], "security-group-rule-id": rule_ids}
        shown = self._items("DescribeSecurityGroupRules", "SecurityGroupRules", filters)
        return [shapes.read_rule(shape) async for shape in shown]

    async def all_rules(self) -> dict[str, list[LiveRule]]:
        """Every rule in the region, by group. Pages are full, so many groups take few calls."""
        rules: dict[str, list[LiveRule]] = {}
        async for shape in self._items("DescribeSecurityGroupRules", "SecurityGroupRules", {}):
            rules.setdefault(shape["GroupId"], []).append(shapes.read_rule(shape))
        return rules

    async def rules_of_rule_sets(
        self, cluster_name: str, keys: Collection[Key] = ()
    ) -> list[tuple[str, LiveRule]]:
        """The rules that those rule sets made, and perhaps more, each with its group's ID.

        No `keys` means every set.
        """
        cluster = {f"tag:{CLUSTER_TAG}": [cluster_name]}
        shown = [
            shape
            for narrower in (_filters_for_objects(keys) if keys else [{}])
            async for shape in self._items(
                "DescribeSecurityGroupRules", "SecurityGroupRules", cluster | narrower
            )
        ]
        account = await self.account() if shown else None
        own = (shape for shape in shown if shape.get("GroupOwnerId", account) == account)
        return [(shape["GroupId"], shapes.read_rule(shape)) for shape in own]

    async def groups_referring_to(self, group_ids: Iterable[str]) -> list[LiveGroup]:
        found = {
            group.id: group
            for chunk in _chunks(group_ids)
            # Two calls, since filters are combined with "and".
            for name in ("ip-permission.group-id", "egress.ip-permission.group-id")
            for group in await self.groups({name: chunk})
        }
        return list(found.values())

    async def interfaces(self, filters: Filters) -> list[Interface]:
        shown = self._items(
            "DescribeNetworkInterfaces",
            "NetworkInterfaces",
            filters,
            IncludeManagedResources=True,  # or those of EKS Auto Mode and the like are hidden
        )
        return [shapes.read_interface(shape) async for shape in shown]

    async def interfaces_using(self, group_ids: Iterable[str]) -> list[Interface]:
        found = {
            interface.id: interface
            for chunk in _chunks(group_ids)
            for interface in await self.interfaces({"group-id": chunk})
        }
        return list(found.values())

    async def associated_vpcs(self, group_ids: Iterable[str]) -> dict[str, list[str]]:
        """The IDs of the other VPCs that each group is associated with, or is yet to leave."""
        vpc_ids: dict[str, list[str]] = {group_id: [] for group_id in group_ids}
        for chunk in _chunks(vpc_ids):
            async for shape in self._items(
                "DescribeSecurityGroupVpcAssociations",
                "SecurityGroupVpcAssociations",
                {"group-id": chunk},
            ):
                if shape.get("State") not in ("association-failed", "disassociated"):
                    vpc_ids[shape["GroupId"]].append(shape["VpcId"])
        return vpc_ids

    async def launch_template_groups(self) -> set[str]:
        """The IDs and names of the groups in every launch template's default and latest version."""
        shown = self._items(
            "DescribeLaunchTemplateVersions",
            "LaunchTemplateVersions",
            {},
            Versions=["$Default", "$Latest"],
            MaxResults=200,
            IncludeManagedResources=True,
        )
        return {group async for shape in shown for group in shapes.read_template_groups(shape)}

    async def default_vpc_id(self) -> str | None:
        vpcs = [vpc async for vpc in self._items("DescribeVpcs", "Vpcs", {"is-default": ["true"]})]
        return vpcs[0]["VpcId"] if vpcs else None

    async def is_dual_stack(self, vpc_id: str) -> bool:
        vpcs = await self.vpcs({"vpc-id": [vpc_id]})
        return any(block.kind is PeerKind.IPV6 for vpc in vpcs for block in vpc.blocks)

    async def vpcs(self, filters: Filters | None = None) -> list[LiveVpc]:
        shown = self._items("DescribeVpcs", "Vpcs", filters or {})
        return [shapes.read_vpc(shape) async for shape in shown]

    async def prefix_lists(self, list_ids: Iterable[str]) -> dict[str, LivePrefixList]:
        return {
            prefix_list.id: prefix_list
            for prefix_list in await self._prefix_lists("prefix-list-id", list_ids)
        }

    async def prefix_lists_named(self, names: Iterable[str]) -> list[LivePrefixList]:
        """The prefix lists with those names, and perhaps more, since filters have wildcards."""
        patterns = sorted({re.sub(r"[?\\]", "*", name) for name in names})
        found = await self._prefix_lists("prefix-list-name", patterns)
        return list(dict.fromkeys(found))

    async def prefix_list_entries(self, list_id: str) -> list[Peer]:
        shown = self._items(
            "GetManagedPrefixListEntries", "Entries", {}, PrefixListId=list_id, MaxResults=100
        )
        return [Peer.of_range(entry["Cidr"]) async for entry in shown]

    async def _prefix_lists(self, name: str, values: Iterable[str]) -> list[LivePrefixList]:
        return [
            shapes.read_prefix_list(shape)
            for chunk in _chunks(values)
            async for shape in self._items(
                "DescribeManagedPrefixLists", "PrefixLists", {name: chunk}, MaxResults=100
            )
            if shape.get("State") not in ("create-failed", "delete-in-progress", "delete-complete")
        ]

    async def _items(
        self, action: str, key: str, filters: Filters, **others: object
    ) -> AsyncIterator[shapes.Shape]:
        """Yield the items of every page. A filtered page can be empty and still have a token."""
        parameters: shapes.Shape = {"MaxResults": PAGE_SIZE, **others}
        if filters:
            parameters["Filters"] = shapes.filter_list(filters)
        while True:
            page = await self._call.read(action, **parameters)
            for item in page[key]:
                yield item
            if not page.get("NextToken"):
                return
            parameters["NextToken"] = page["NextToken"]


def _filters_for_objects(keys: Iterable[Key]) -> Iterator[dict[str, list[str]]]:
    """The filters of each call that asks for these objects' tags, with room for a cluster's.

    One object's namespace with another's name matches too.
    """
    for chunk in chunked(sorted(keys), (MAX_FILTER_VALUES - 1) // 2):
        yield {
            f"tag:{NAMESPACE_TAG}": sorted({key.namespace for key in chunk}),
            f"tag:{NAME_TAG}": sorted({key.name for key in chunk}),
        }


def wildcard_filter(text: str) -> str:
    """A filter value that matches this text, whatever is in it. The caller compares exactly."""
    pattern = re.sub("[^0-9A-Za-z]+", "*", text) or "*"
    return pattern if len(pattern) < _MAX_FILTER_LENGTH else pattern[: _MAX_FILTER_LENGTH - 1] + "*"
