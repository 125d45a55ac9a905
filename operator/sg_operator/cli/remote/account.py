"""What `plan` reads from AWS. The number of calls grows with the VPCs, not with the objects."""

from collections.abc import Awaitable, Callable, Iterable
from operator import itemgetter
from typing import Any, TypeVar, cast

from more_itertools import map_reduce

from sg_operator.ec2.cloud import Cloud
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.model.base.key import Key
from sg_operator.model.live import Interface, LiveGroup, LiveVpc
from sg_operator.model.policy.class_policy import ClassPolicy, Role

T = TypeVar("T")


class Account:
    """Remembers the answers that several objects need."""

    def __init__(self, cloud: Cloud, region: str | None = None, role: Role | None = None) -> None:
        ec2 = cloud.ec2(region, role)
        self._cloud = cloud
        self._others: dict[tuple[str, Role | None], Account] = {(ec2.region, role): self}
        self.region = ec2.region
        self.id = ec2.account
        self.read = ec2.read
        self.default_vpc_id = ec2.find.default_vpc_id
        self.is_dual_stack = ec2.find.is_dual_stack
        self.may_read_interfaces = True
        # What a prune makes of a group: None if it deletes it. Only the methods here know.
        self.pruned: dict[str, LiveGroup | None] = {}
        self._answers: dict[tuple[str, ...], Any] = {}

    async def under(self, policy: ClassPolicy | None) -> "Account":
        """Where a class's groups are. Its role is assumed only from another account."""
        if policy is None:
            return self
        role = policy.role if policy.role and policy.role.account != await self.id() else None
        place = policy.region or self.region, role
        if place not in self._others:
            self._others[place] = Account(self._cloud, *place)
        return self._others[place]

    async def groups_by_owner(self, cluster_name: str) -> dict[Key, list[LiveGroup]]:
        groups = await self.read.own(await self.read.groups_of_cluster(cluster_name))
        owned = ((e.owner.key, e) for e in groups if e.owner and e.owner.cluster == cluster_name)
        return map_reduce(owned, itemgetter(0), itemgetter(1))

    async def groups_in(self, vpc_id: str) -> list[LiveGroup]:
        """In a shared VPC, this includes other accounts' groups."""
        read = await self._once(("groups", vpc_id), lambda: self.read.groups({"vpc-id": [vpc_id]}))
        return self._after_prune(read) if self.pruned else read

    async def groups_by_id(self, group_ids: Iterable[str]) -> dict[str, LiveGroup]:
        read = await self.read.groups_by_id(group_ids)
        return {each.id: each for each in self._after_prune(read.values())}

    async def interfaces_by_group(self, group_ids: Iterable[str]) -> dict[str, list[Interface]]:
        """Nothing if that is denied, which `may_read_interfaces` then tells."""
        try:
            found = await self.read.interfaces_using(group_ids) if self.may_read_interfaces else []
        except AwsError as error:
            if error.fault is not Fault.DENIED:
                raise
            found, self.may_read_interfaces = [], False
        pairs = ((group_id, each) for each in found for group_id in each.group_ids)
        return map_reduce(pairs, itemgetter(0), itemgetter(1))

    async def vpcs(self) -> list[LiveVpc]:
        return await self._once(("vpcs",), self.read.vpcs)

    async def groups_by_name(self, vpc_id: str) -> dict[str, LiveGroup]:
        """This account's. Names are in lower case, since they are unique whatever their case."""
        groups = await self.groups_in(vpc_id)
        return await self._once(("names", vpc_id), lambda: self.read.by_name(groups))

    def _after_prune(self, groups: Iterable[LiveGroup]) -> list[LiveGroup]:
        return list(filter(None, (self.pruned.get(each.id, each) for each in groups)))

    async def _once(self, question: tuple[str, ...], ask: Callable[[], Awaitable[T]]) -> T:
        if question not in self._answers:
            self._answers[question] = await ask()
        return cast(T, self._answers[question])
