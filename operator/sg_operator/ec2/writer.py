"""Every write to EC2. Each method is one call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sg_operator.ec2 import shapes
from sg_operator.ec2.caller import Caller
from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.names import EXPIRY_TAG, MANAGED_TAG, TAKEN_FROM_TAG
from sg_operator.model.desired import DesiredRule
from sg_operator.model.live import LiveRule, Owner, expiry_tag_for

_MANAGED = {MANAGED_TAG: "true"}


def _for(action: str, rules: Sequence[DesiredRule] | Sequence[LiveRule]) -> str:
    """The action's name for the rules' direction. EC2 has one for each."""
    return action + rules[0].rule.traffic.direction.title()


class Writer:
    """Builds each write's request, with the group and the words for its audit line."""

    def __init__(self, caller: Caller, on_failure: Callable[[str], None] = lambda _: None) -> None:
        """`on_failure` is told the group of each write that fails."""
        self._caller, self._on_failure = caller, on_failure

    async def _write(
        self, action: str, group_id: str | None, change: str, /, **parameters: Any
    ) -> shapes.Shape:
        try:
            return await self._caller.write(action, group_id, change, **parameters)
        except AwsError:
            if group_id:
                self._on_failure(group_id)
            raise

    async def create_group(
        self,
        name: str,
        description: str,
        vpc_id: str,
        tags: Mapping[str, str],
        max_rules: int | None = None,
    ) -> str:
        reply = await self._write(
            "CreateSecurityGroup",
            None,
            f'create "{name}" in {vpc_id}' + (f" with maxRules {max_rules}" if max_rules else ""),
            GroupName=name,
            Description=description,
            VpcId=vpc_id,
            TagSpecifications=shapes.tags_on("security-group", tags),
            **({"MaxRules": max_rules} if max_rules else {}),
        )
        return str(reply["GroupId"])

    async def set_max_rules(self, group_id: str, value: int | None) -> None:
        """Start a change of the group's own quota or, for None, its reset."""
        if value is None:
            action, words = "ResetSecurityGroupAttribute", "reset maxRules"
            await self._write(action, group_id, words, GroupId=group_id, Attribute="maxRules")
        else:
            action, words = "ModifySecurityGroupAttribute", f"set maxRules to {value}"
            await self._write(action, group_id, words, GroupId=group_id, MaxRules=value)

    async def delete_group(self, group_id: str) -> None:
        await self._write("DeleteSecurityGroup", group_id, "delete the group", GroupId=group_id)

    async def authorize(
        self,
        group_id: str,
        rules: Sequence[DesiredRule],
        owner: Owner | None = None,
        taken_from: str | None = None,
    ) -> list[LiveRule]:
        """Add rules of one direction and one `batch_key`, and return those in the reply."""
        end = expiry_tag_for(rules[0].expires_at)
        tags = _MANAGED | (owner.tags if owner else {}) | ({EXPIRY_TAG: end} if end else {})
        tags |= {TAKEN_FROM_TAG: taken_from} if taken_from else {}
        plain = tuple(sorted(rules[0].tags_at_creation))
        reply = await self._write(
            _for("AuthorizeSecurityGroup", rules),
            group_id,
            "; ".join(f"add {wanted.rule}" for wanted in rules),
            GroupId=group_id,
            IpPermissions=[shapes.permission(wanted) for wanted in rules],
            TagSpecifications=shapes.tags_on("security-group-rule", dict(plain) | tags),
        )
        listed = map(shapes.read_rule, reply.get("SecurityGroupRules", ()))
        return [
            rule._replace(
                managed=True, owner=owner, expiry_tag=end, tags=plain, taken_from=taken_from
            )
            for rule in listed
        ]

    async def revoke(self, group_id: str, rules: Sequence[LiveRule]) -> None:
        """Remove rules of one direction."""
        await self._write(
            _for("RevokeSecurityGroup", rules),
            group_id,
            "; ".join(f"remove {live.rule} ({live.id})" for live in rules),
            GroupId=group_id,
            SecurityGroupRuleIds=[live.id for live in rules],
        )

    async def describe(self, group_id: str, targets: Sequence[LiveRule]) -> None:
        """Set the descriptions of rules of one direction.

        IAM checks this call against the rules' own group alone. ModifySecurityGroupRules could do
        the same, but is also checked against a rule's peer group, which may not be this cluster's.
        """
        await self._write(
            _for("UpdateSecurityGroupRuleDescriptions", targets),
            group_id,
            "; ".join(f'describe {live.rule} as "{live.description}"' for live in targets),
            GroupId=group_id,
            SecurityGroupRuleDescriptions=[shapes.rule_description(target) for target in targets],
        )

    async def modify(self, group_id: str, targets: Sequence[LiveRule]) -> None:
        await self._write(
            "ModifySecurityGroupRules",
            group_id,
            "; ".join(f'set {live.id} to {live.rule} "{live.description}"' for live in targets),
            GroupId=group_id,
            SecurityGroupRules=[shapes.rule_update(live) for live in targets],
        )

    async def mark_managed(self, group_id: str, rules: Sequence[LiveRule]) -> None:
        await self._write(
            "CreateTags",
            group_id,
            "; ".join(f"mark {live.rule} ({live.id}) as managed" for live in rules),
            Resources=[live.id for live in rules],
            Tags=shapes.tag_list(_MANAGED),
        )

    async def tag_rules(
        self,
        group_id: str,
        rules: Sequence[LiveRule],
        owner: Owner,
        more: Mapping[str, str] | None = None,
    ) -> None:
        await self._write(
            "CreateTags",
            group_id,
            "; ".join(f"give {live.rule} ({live.id}) to {owner}" for live in rules),
            Resources=[live.id for live in rules],
            Tags=shapes.tag_list({**owner.tags, **(more or {})}),
        )

    async def untag_rules(
        self, group_id: str, rules: Sequence[LiveRule], keys: Sequence[str]
    ) -> None:
        await self._write(
            "DeleteTags",
            group_id,
            "; ".join(f"let go of {live.rule} ({live.id})" for live in rules),
            Resources=[live.id for live in rules],
            Tags=[{"Key": key} for key in keys],
        )

    async def retag_rules(
        self, group_id: str, rules: Sequence[LiveRule], key: str, value: str | None
    ) -> None:
        """Set one tag, or with no value remove it."""
        if value is None:
            await self.remove_rule_tags(group_id, rules, [key])
        else:
            await self.put_rule_tags(group_id, rules, {key: value})

    async def put_rule_tags(
        self, group_id: str, rules: Sequence[LiveRule], tags: Mapping[str, str]
    ) -> None:
        words = "tag " + ", ".join(f"{key}={value}" for key, value in tags.items())
        await self._tag_rules("CreateTags", group_id, rules, words, shapes.tag_list(tags))

    async def remove_rule_tags(
        self, group_id: str, rules: Sequence[LiveRule], keys: Sequence[str]
    ) -> None:
        if keys:  # without any, EC2 would remove every tag
            words, tags = f"untag {', '.join(keys)}", [{"Key": key} for key in keys]
            await self._tag_rules("DeleteTags", group_id, rules, words, tags)

    async def _tag_rules(
        self, action: str, group_id: str, rules: Sequence[LiveRule], words: str, tags: object
    ) -> None:
        listed = ", ".join(f"{live.rule} ({live.id})" for live in rules)
        ids = [live.id for live in rules]
        await self._write(action, group_id, f"{words} on {listed}", Resources=ids, Tags=tags)

    async def put_tags(self, group_id: str, tags: Mapping[str, str]) -> None:
        await self._write(
            "CreateTags",
            group_id,
            "; ".join(f"tag {key}={value}" for key, value in tags.items()),
            Resources=[group_id],
            Tags=shapes.tag_list(tags),
        )

    async def remove_tags(self, group_id: str, keys: Sequence[str]) -> None:
        if keys:  # without any, EC2 would remove every tag
            await self._write(
                "DeleteTags",
                group_id,
                "; ".join(f"untag {key}" for key in keys),
                Resources=[group_id],
                Tags=[{"Key": key} for key in keys],
            )
