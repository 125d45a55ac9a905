"""What one call can see: its region, as of a moment that may have passed."""

import re
from functools import cached_property

from tests.support.faults import TESTER_KEY
from tests.support.strict_ec2.wire import EC2Error, missing


class Context:
    def __init__(self, ec2, region, request):
        self.ec2, self.region, self.request = ec2, region, request
        self.quirks = ec2.quirks

    @cached_property
    def age(self):
        ec2, request = self.ec2, self.request
        exact = request.access_key == TESTER_KEY or (request.is_write and not ec2.writes_lag)
        return 0 if exact or not ec2.lag else min(ec2.lag, ec2.staleness(request))

    @cached_property
    def visible_groups(self):
        return self.region.groups.as_of(self.age)

    @cached_property
    def homes(self):
        """Where each group of a participant in one of this account's VPCs is kept, by its ID."""
        return {
            group.id: home
            for home in self.neighbours()
            if home.shared_vpcs
            for group in home.groups.as_of(self.age).values()
            if group.vpc_id in home.shared_vpcs and group.vpc_id in self.region.vpcs
        }

    @cached_property
    def readable_groups(self):
        """A VPC's owner reads its participants' groups too. They read only their own."""
        theirs = {home: home.groups.as_of(self.age) for home in set(self.homes.values())}
        shared = {each: theirs[home][each] for each, home in self.homes.items()}
        return self.visible_groups | shared if shared else self.visible_groups

    def home_of(self, group_id):
        return self.homes.get(group_id, self.region)

    @property
    def vpcs(self):
        return self.region.vpcs | self.region.shared_vpcs

    def group(self, group_id):
        """The group as it truly is, for a write. Lag can only hide it."""
        check_group_id(group_id)
        if group_id not in self.region.groups.now or group_id not in self.visible_groups:
            raise no_group(group_id)
        return self.region.groups.now[group_id]

    def rules(self, group):
        """By ID, the group's true rules that a write can find."""
        visible = {rule.id for rule in self.visible_groups[group.id].rules}
        return {rule.id: rule for rule in group.rules if rule.id in visible}

    def vpc(self, vpc_id):
        if vpc_id not in self.vpcs:
            spelling = "Id" if self.quirks.unknown_vpc_code_varies else "ID"
            raise EC2Error(
                f"InvalidVpc{spelling}.NotFound", f"The vpc ID '{vpc_id}' does not exist"
            )
        return self.vpcs[vpc_id]

    def neighbours(self):
        """Every account's state in this region."""
        return [each for each in self.ec2.regions.values() if each.name == self.region.name]


def check_group_id(group_id):
    if not group_id:
        raise missing("groupId")
    if not re.fullmatch(r"sg-([0-9a-f]{8}|[0-9a-f]{17})", group_id):
        raise EC2Error("InvalidGroupId.Malformed", f'Invalid id: "{group_id}" (expecting "sg-...")')


def no_group(group_id):
    return EC2Error("InvalidGroup.NotFound", f"The security group '{group_id}' does not exist")


def no_rule(rule_id):
    message = f"The security group rule ID '{rule_id}' does not exist"
    return EC2Error("InvalidSecurityGroupRuleId.NotFound", message)


def invalid(message):
    return EC2Error("InvalidParameterValue", message)
