"""Every write to EC2. Each method is one call."""

from collections.abc import Mapping, Sequence

from sg_operator.ec2 import shapes
from sg_operator.ec2.caller import Caller
from sg_operator.model.desired import DesiredRule
from sg_operator.model.live import LiveRule
from sg_operator.model.names import MANAGED_TAG
from sg_operator.model.rule import Direction

_MANAGED = {MANAGED_TAG: "true"}
_AUTHORIZE = {
    Direction.INGRESS: "AuthorizeSecurityGroupIngress",
    Direction.EGRESS: "AuthorizeSecurityGroupEgress",
}
_REVOKE = {
    Direction.INGRESS: "RevokeSecurityGroupIngress",
    Direction.EGRESS: "RevokeSecurityGroupEgress",
}


class Writer:
    def __init__(self, call: Caller) -> None:
        self._call = call

    async def create_group(
        self, name: str, description: str, vpc_id: str, tags: Mapping[str, str]
    ) -> str:
        reply = await self._call(
            "CreateSecurityGroup",
            GroupName=name,
            Description=description,
            VpcId=vpc_id,
            TagSpecifications=[{"ResourceType": "security-group", "Tags": shapes.tag_list(tags)}],
        )
        return str(reply["GroupId"])

    async def delete_group(self, group_id: str) -> None:
        await self._call("DeleteSecurityGroup", GroupId=group_id)

    async def authorize(self, group_id: str, rules: Sequence[DesiredRule]) -> list[LiveRule]:
        """Add rules of one direction, and return those that the reply lists."""
        reply = await self._call(
            _AUTHORIZE[rules[0].rule.traffic.direction],
            GroupId=group_id,
            IpPermissions=[shapes.permission(each) for each in rules],
            TagSpecifications=[
                {"ResourceType": "security-group-rule", "Tags": shapes.tag_list(_MANAGED)}
            ],
        )
        listed = reply.get("SecurityGroupRules", ())
        return [shapes.read_rule(shape)._replace(managed=True) for shape in listed]

    async def revoke(self, group_id: str, rules: Sequence[LiveRule]) -> None:
        """Remove rules of one direction."""
        await self._call(
            _REVOKE[rules[0].rule.traffic.direction],
            GroupId=group_id,
            SecurityGroupRuleIds=[each.id for each in rules],
        )

    async def modify(self, group_id: str, targets: Sequence[LiveRule]) -> None:
        await self._call(
            "ModifySecurityGroupRules",
            GroupId=group_id,
            SecurityGroupRules=[shapes.rule_update(each) for each in targets],
        )

    async def mark_managed(self, rules: Sequence[LiveRule]) -> None:
        resources = [each.id for each in rules]
        await self._call("CreateTags", Resources=resources, Tags=shapes.tag_list(_MANAGED))

    async def put_tags(self, group_id: str, tags: Mapping[str, str]) -> None:
        await self._call("CreateTags", Resources=[group_id], Tags=shapes.tag_list(tags))

    async def remove_tags(self, group_id: str, keys: Sequence[str]) -> None:
        if keys:  # without any, EC2 would remove every tag
            await self._call("DeleteTags", Resources=[group_id], Tags=[{"Key": k} for k in keys])
