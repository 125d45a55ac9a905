"""What `plan` reads from AWS. The number of calls grows with the VPCs, not with the objects."""

from collections import defaultdict
from collections.abc import Iterable

from sg_operator.ec2.cloud import Cloud
from sg_operator.model.base.key import Key
from sg_operator.model.live import LiveGroup
from sg_operator.model.policy.class_policy import ClassPolicy, Role


class Account:
    """Remembers the answers that several objects need."""

    def __init__(self, cloud: Cloud, region: str | None = None, role: Role | None = None) -> None:
        ec2 = cloud.ec2(region, role)
        self._cloud = cloud
        self._others: dict[tuple[str, Role | None], Account] = {(ec2.region, role): self}
        self.region = ec2.region
        self.id = ec2.account
        self.read = ec2.read
        self._groups_in: dict[str, list[LiveGroup]] = {}
        self._names: dict[str, dict[str, LiveGroup]] = {}
        self._dual_stack: dict[str, bool] = {}
        self._default_vpc: list[str | None] = []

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
        owned = defaultdict(list)
        for group in await self.read.own(await self.read.groups_of_cluster(cluster_name)):
            if group.owner and group.owner.cluster == cluster_name:
                owned[group.owner.key].append(group)
        return dict(owned)

    async def groups_in(self, vpc_id: str) -> list[LiveGroup]:
        """In a shared VPC, other accounts' too."""
        if vpc_id not in self._groups_in:
            self._groups_in[vpc_id] = await self.read.groups({"vpc-id": [vpc_id]})
        return self._groups_in[vpc_id]

    async def groups_by_name(self, vpc_id: str) -> dict[str, LiveGroup]:
        """This account's. Names are in lower case, since they are unique whatever their case."""
        if vpc_id not in self._names:
            self._names[vpc_id] = await self.read.by_name(await self.groups_in(vpc_id))
        return self._names[vpc_id]

    async def missing_groups(self, group_ids: Iterable[str]) -> set[str]:
        wanted = set(group_ids)
        return wanted - (await self.read.visible_groups_by_id(sorted(wanted))).keys()

    async def default_vpc_id(self) -> str | None:
        if not self._default_vpc:
            self._default_vpc.append(await self.read.default_vpc_id())
        return self._default_vpc[0]

    async def is_dual_stack(self, vpc_id: str) -> bool:
        if vpc_id not in self._dual_stack:
            self._dual_stack[vpc_id] = await self.read.is_dual_stack(vpc_id)
        return self._dual_stack[vpc_id]
