"""The spec of a SecurityGroupRuleSet, as written."""

from typing import Literal

from pydantic import Field

from sg_operator.model.spec.formats import GroupId, ObjectName, PeerName, TagValues, VpcId
from sg_operator.model.spec.references import WrittenReference
from sg_operator.model.spec.rules import MAX_ITEMS, Permission
from sg_operator.model.spec.written import KEEP_UNKNOWN, Written


class RuleTarget(Written):
    """One of groupID, groupName, groupTags and groupRef."""

    model_config = KEEP_UNKNOWN  # without its vpcID, it means another group

    group_id: GroupId | None = Field(None, alias="groupID", description="The group's sg- ID.")
    group_name: PeerName | None = Field(None, description="The group's name, in any case.")
    group_tags: TagValues | None = Field(
        None, description="Tag values that only this group has. * and ? are plain characters."
    )
    group_ref: WrittenReference | None = Field(
        None, description="The group of a SecurityGroup object."
    )
    vpc_id: VpcId | None = Field(
        None,
        alias="vpcID",
        description="Where to look for groupName or groupTags; if omitted, the class's VPC, else "
        "--default-vpc-id, else the region's default VPC.",
    )


class RuleSetSpec(Written):
    """Rules for a group that something else owns. The operator never writes here."""

    model_config = KEEP_UNKNOWN  # a lost key can lift a protection, or revoke every rule

    target: RuleTarget = Field(description="The group to put the rules on.")
    ingress_rules: list[Permission] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="The inbound traffic to allow. The group's other rules are left alone.",
    )
    egress_rules: list[Permission] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="The outbound traffic to allow. The group's other rules are left alone.",
    )
    mode: Literal["Enforce", "Observe"] | None = Field(
        None,
        description="Enforce, if omitted. Observe writes nothing to EC2, and shows in "
        "status.pendingChanges what Enforce would do.",
    )
    deletion_policy: Literal["Delete", "Retain"] | None = Field(
        None,
        description="What deleting this object does to its rules; the operator's "
        "--default-deletion-policy if omitted.",
    )
    deletion_protection: bool = Field(
        False,
        description="True to refuse the deletion of this object. If it is deleted all the same, "
        "its rules stay, with their tags.",
    )
    class_name: ObjectName | None = Field(
        None,
        description="The SecurityGroupClass that gives the account, region and limits; default if "
        "omitted. Only with --classes. It cannot change once the object has a target.",
    )
