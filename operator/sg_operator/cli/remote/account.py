"""One account and region, for a command that reads it."""

from sg_operator.ec2.cloud import Cloud
from sg_operator.model.policy.class_policy import ClassPolicy, Role


class Account:
    def __init__(self, cloud: Cloud, region: str | None = None, role: Role | None = None) -> None:
        ec2 = cloud.ec2(region, role)
        self.cloud = cloud
        self.region = ec2.region
        self.id = ec2.account
        self.read = ec2.read
        self._others: dict[tuple[str, Role | None], Account] = {(ec2.region, role): self}

    async def under(self, policy: ClassPolicy | None) -> "Account":
        """Where a class's groups are. Its role is assumed only from another account."""
        if policy is None:
            return self
        role = policy.role if policy.role and policy.role.account != await self.id() else None
        place = policy.region or self.region, role
        if place not in self._others:
            self._others[place] = Account(self.cloud, *place)
        return self._others[place]
