"""Every read of EC2. IDs go in filters: there, a missing one is left out and fails nothing."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping
from itertools import islice

from sg_operator.ec2 import shapes
from sg_operator.ec2.caller import Caller
from sg_operator.model.live import Interface, LiveGroup, LiveRule, Owner
from sg_operator.model.names import CLUSTER_TAG

PAGE_SIZE = 1000
MAX_FILTER_VALUES = 200

Filters = Mapping[str, Iterable[str]]


class Reader:
    def __init__(self, call: Caller, partition: str, region: str) -> None:
        self._call = call
        self._partition = partition
        self._region = region

    async def groups(self, filters: Filters) -> list[LiveGroup]:
        return [
            shapes.read_group(shape, self._partition, self._region)
            async for shape in self._items("DescribeSecurityGroups", "SecurityGroups", filters)
        ]

    async def groups_by_id(self, group_ids: Iterable[str]) -> dict[str, LiveGroup]:
        return {
            group.id: group
            for chunk in _chunks(group_ids)
            for group in await self.groups({"group-id": chunk})
        }

    async def groups_of_cluster(self, cluster_name: str) -> list[LiveGroup]:
        return await self.groups({f"tag:{CLUSTER_TAG}": [cluster_name]})

    async def groups_of_owner(self, owner: Owner) -> list[LiveGroup]:
        found = await self.groups({f"tag:{key}": [value] for key, value in owner.tags.items()})
        return [group for group in found if group.owner == owner]

    async def group_named(self, name: str, vpc_id: str) -> LiveGroup | None:
        """Names are unique whatever their case, but filters mind case and have wildcards.

        So only digits are matched by EC2, and the name itself here.
        """
        pattern = re.sub(r"[^0-9]", "?", name)
        found = await self.groups({"vpc-id": [vpc_id], "group-name": [pattern]})
        return next((group for group in found if group.name.lower() == name.lower()), None)

    async def rules_by_group(self, group_ids: Iterable[str]) -> dict[str, list[LiveRule]]:
        rules: dict[str, list[LiveRule]] = {group_id: [] for group_id in group_ids}
        for chunk in _chunks(rules):
            async for shape in self._items(
                "DescribeSecurityGroupRules", "SecurityGroupRules", {"group-id": chunk}
            ):
                rules[shape["GroupId"]].append(shapes.read_rule(shape))
        return rules

    async def groups_referring_to(self, group_ids: Iterable[str]) -> list[LiveGroup]:
        found = {
            group.id: group
            for chunk in _chunks(group_ids)
            # Two calls, since filters are combined with "and".
            for name in ("ip-permission.group-id", "egress.ip-permission.group-id")
            for group in await self.groups({name: chunk})
        }
        return list(found.values())

    async def interfaces_using(self, group_ids: Iterable[str]) -> list[Interface]:
        return [
            shapes.read_interface(shape)
            for chunk in _chunks(group_ids)
            async for shape in self._items(
                "DescribeNetworkInterfaces",
                "NetworkInterfaces",
                {"group-id": chunk},
                IncludeManagedResources=True,  # or those of EKS Auto Mode and the like are hidden
            )
        ]

    async def default_vpc_id(self) -> str | None:
        vpcs = [vpc async for vpc in self._items("DescribeVpcs", "Vpcs", {"is-default": ["true"]})]
        return vpcs[0]["VpcId"] if vpcs else None

    async def is_dual_stack(self, vpc_id: str) -> bool:
        vpcs = [vpc async for vpc in self._items("DescribeVpcs", "Vpcs", {"vpc-id": [vpc_id]})]
        return any(vpc.get("Ipv6CidrBlockAssociationSet") for vpc in vpcs)

    async def prefix_list_sizes(self, list_ids: Iterable[str]) -> dict[str, int]:
        """Each customer-managed list's maximum size, which is what it weighs in the rule quota."""
        return {
            shape["PrefixListId"]: shape["MaxEntries"]
            for chunk in _chunks(list_ids)
            async for shape in self._items(
                "DescribeManagedPrefixLists",
                "PrefixLists",
                {"prefix-list-id": chunk},
                MaxResults=100,
            )
            if shape.get("MaxEntries")
        }

    async def _items(
        self, action: str, key: str, filters: Filters, **others: object
    ) -> AsyncIterator[shapes.Shape]:
        """Only a missing token ends the list: a filtered page can be empty and still have one."""
        parameters: shapes.Shape = {"MaxResults": PAGE_SIZE, **others}
        if filters:
            parameters["Filters"] = shapes.filter_list(filters)
        while True:
            page = await self._call(action, **parameters)
            for item in page[key]:
                yield item
            if not page.get("NextToken"):
                return
            parameters["NextToken"] = page["NextToken"]


def _chunks(values: Iterable[str]) -> Iterable[list[str]]:
    remaining = iter(values)
    while chunk := list(islice(remaining, MAX_FILTER_VALUES)):
        yield chunk
