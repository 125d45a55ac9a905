"""The spec of a SecurityGroupClass, as written."""

from typing import Annotated

from pydantic import Field

from sg_operator.model.spec.formats import (
    MAX_PORT,
    Cidr,
    ExternalId,
    GroupId,
    Region,
    RoleArn,
    TagValues,
    VpcId,
)
from sg_operator.model.spec.group import MAX_TAGS, Tag
from sg_operator.model.spec.references import LabelSelector
from sg_operator.model.spec.rules import MAX_ITEMS
from sg_operator.model.spec.written import KEEP_UNKNOWN, Written


class AssumeRole(Written):
    role_arn: RoleArn = Field(
        alias="roleARN", description="The role to assume. Its account cannot be edited."
    )
    external_id: ExternalId | None = Field(
        None, alias="externalID", description="The external ID that the role's trust policy asks."
    )


class WrittenGuardrails(Written):
    """Ingress from an address outside trustedCIDRs is allowed only on publicPorts."""

    trusted_cidrs: list[Cidr] = Field(
        default_factory=list,
        alias="trustedCIDRs",
        max_length=MAX_ITEMS,
        description="IPv4 and IPv6 networks from which any ingress is allowed.",
    )
    public_ports: list[Annotated[int, Field(ge=0, le=MAX_PORT)]] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="The TCP or UDP ports that may be opened to any address or prefix list.",
    )


class AllowedTarget(Written):
    group_id: GroupId | None = Field(None, alias="groupID", description="This group.")
    group_tags: TagValues | None = Field(None, description="Each group with all these tag values.")


class ClassSpec(Written):
    """Where a class's groups live, who may use it, and what their rules may allow."""

    model_config = KEEP_UNKNOWN  # with a key fewer, it allows more

    region: Region | None = Field(
        None, description="The groups' region; the operator's if omitted. It cannot be edited."
    )
    assume_role: AssumeRole | None = Field(
        None, description="The role to manage the groups with; the operator's own if omitted."
    )
    vpc_ids: list[VpcId] = Field(
        default_factory=list,
        alias="vpcIDs",
        max_length=MAX_ITEMS,
        description="The VPCs allowed, of which the first is the default; any if omitted.",
    )
    namespace_selector: LabelSelector | None = Field(
        None, description="The namespaces that may use this class; all if omitted."
    )
    tags: list[Tag] = Field(
        default_factory=list,
        max_length=MAX_TAGS,
        description="Tags for every group. They win over an object's own.",
    )
    allow_adoption: bool = Field(
        False, description="Whether objects may adopt or observe groups that exist."
    )
    rule_targets: list[AllowedTarget] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="The groups that rule sets may target though no SecurityGroup owns them; none "
        "if omitted.",
    )
    guardrails: WrittenGuardrails | None = Field(
        None, description="Limits on ingress; none if omitted."
    )
