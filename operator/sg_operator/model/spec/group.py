"""The spec of a SecurityGroup, as written. The descriptions are what `kubectl explain` prints.

These models hold what a schema can say. Conditions that need CEL are in `checks`.
"""

from typing import Literal

from pydantic import Field

from sg_operator.model.spec.formats import (
    AccountId,
    GroupId,
    IPv4Cidr,
    IPv6Cidr,
    ObjectName,
    PeerName,
    Port,
    PrefixListId,
    Protocol,
    Text,
    VpcId,
)
from sg_operator.model.spec.references import GroupSelector, LabelSelector, WrittenReference
from sg_operator.model.spec.sharing import Adopt, Keep
from sg_operator.model.spec.written import KEEP_UNKNOWN, Written

MAX_TAGS = 46  # EC2's 50, less Name and the three ownership tags
MAX_ITEMS = 1000
MAX_PEERS = 2000  # as written, in one direction

RULE_LISTS = ("ingressRules", "egressRules")
PEER_LISTS = ("ipRanges", "ipv6Ranges", "prefixListIDs", "userIDGroupPairs")

_IGNORED = "Accepted and ignored: EC2 works it out from the group."


class Tag(Written):
    key: str = Field(
        min_length=1,
        max_length=128,
        description="The tag's key. aws: and sg-operator.dev/, in any case, are reserved prefixes.",
    )
    value: str = Field("", max_length=256, description="The tag's value; empty if omitted.")


class WrittenPeer(Written):
    description: Text = Field(
        "", description="The description of this peer's rule in EC2. It is changed in place."
    )


class IPv4Range(WrittenPeer):
    cidr: IPv4Cidr = Field(
        alias="cidrIP", description="An IPv4 address with a mask, such as 10.20.0.0/16."
    )


class IPv6Range(WrittenPeer):
    cidr: IPv6Cidr = Field(
        alias="cidrIPv6", description="An IPv6 address with a mask, such as 2001:db8::/48."
    )


class PrefixList(WrittenPeer):
    id: PrefixListId = Field(alias="prefixListID", description="The prefix list's pl- ID.")


class _IgnoredName(Written):
    name: str | None = Field(None, description="The object's name.")
    namespace: str | None = Field(None, description="The object's namespace.")


class _IgnoredReference(Written):
    target: _IgnoredName | None = Field(None, alias="from", description="The object referred to.")


class GroupPair(WrittenPeer):
    model_config = KEEP_UNKNOWN  # a pair that names no group opens the port to this group's members

    group_id: GroupId | None = Field(
        None,
        alias="groupID",
        description="The peer group, by its sg- ID. An entry that names no group means this group.",
    )
    group_name: PeerName | None = Field(
        None,
        description="The peer group, by its name in this group's VPC and account, or in the "
        "account that userID gives.",
    )
    group_ref: WrittenReference | None = Field(
        None, description="The peer group, as another SecurityGroup object."
    )
    group_selector: GroupSelector | None = Field(
        None, description="Peer groups, as the SecurityGroup objects with these labels."
    )
    user_id: AccountId | None = Field(
        None,
        alias="userID",
        description="The AWS account of the peer group. With groupName, it says whose group is "
        "meant in a shared VPC.",
    )
    vpc_id: str | None = Field(None, alias="vpcID", description=_IGNORED)
    vpc_ref: _IgnoredReference | None = Field(None, description=_IGNORED)
    peering_status: str | None = Field(None, description=_IGNORED)
    vpc_peering_connection_id: str | None = Field(
        None, alias="vpcPeeringConnectionID", description=_IGNORED
    )


class Permission(Written):
    """A protocol and ports with their peers. EC2 holds one rule for each peer."""

    protocol: Protocol = Field(
        alias="ipProtocol",
        description="tcp, udp, icmp, icmpv6, a protocol number, or all (also -1).",
    )
    from_port: Port | None = Field(
        None,
        description="For tcp and udp, the first port; required. For icmp and icmpv6, the type; "
        "-1 or omitted means any. Other protocols have no ports.",
    )
    to_port: Port | None = Field(
        None,
        description="For tcp and udp, the last port; fromPort if omitted. For icmp and icmpv6, "
        "the code; -1 or omitted means any.",
    )
    ip_ranges: list[IPv4Range] = Field(
        default_factory=list, max_length=MAX_ITEMS, description="Peers by IPv4 network."
    )
    ipv6_ranges: list[IPv6Range] = Field(
        default_factory=list, max_length=MAX_ITEMS, description="Peers by IPv6 network."
    )
    prefix_lists: list[PrefixList] = Field(
        default_factory=list,
        alias="prefixListIDs",
        max_length=MAX_ITEMS,
        description="Peers by managed prefix list.",
    )
    group_pairs: list[GroupPair] = Field(
        default_factory=list,
        alias="userIDGroupPairs",
        max_length=MAX_ITEMS,
        description="Peers by security group. An entry that names no group means this group.",
    )


class Export(Written):
    config_map_name: ObjectName = Field(
        description="A ConfigMap in this namespace to hold the group's id, arn, vpcID and name."
    )


class Spec(Written):
    """The security group that should exist. The operator never writes here."""

    name: Text | None = Field(
        None,
        description="The group's name in EC2; k8s/<cluster>/<namespace>/<name> if omitted. "
        "It cannot change once the group exists.",
    )
    description: Text | None = Field(
        None,
        description="The group's description in EC2; the operator supplies one if omitted. "
        "It cannot change once the group exists.",
        json_schema_extra={"nullable": True},  # null and "" both ask for the default
    )
    vpc_id: VpcId | None = Field(
        None,
        alias="vpcID",
        description="The group's VPC; if omitted, the class's, else --default-vpc-id, else the "
        "region's default VPC. It cannot change once the group exists.",
    )
    vpc_ref: WrittenReference | None = Field(
        None,
        description="The group's VPC, as a VPC object of AWS Controllers for Kubernetes. "
        "It cannot change once the group exists.",
    )
    tags: list[Tag] = Field(
        default_factory=list,
        max_length=MAX_TAGS,
        description="Tags for the group. Tags that others have set are left alone.",
    )
    ingress_rules: list[Permission] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="The inbound traffic to allow. Any other inbound rule is removed.",
    )
    egress_rules: list[Permission] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="The outbound traffic to allow. Any other outbound rule is removed, EC2's "
        "default too, so absent and empty both mean no outbound traffic.",
    )
    mode: Literal["Enforce", "Observe"] | None = Field(
        None,
        description="Enforce, if omitted. Observe writes nothing to EC2, and shows in "
        "status.pendingChanges what Enforce would do. Required with adopt.",
    )
    deletion_policy: Literal["Delete", "Retain"] | None = Field(
        None,
        description="What deleting this object does to the group. If omitted: Retain for an "
        "adopted group, else the operator's --default-deletion-policy.",
    )
    adopt: Adopt | None = Field(None, description="Take over a group that exists.")
    keep_rules: list[Keep] = Field(
        default_factory=list,
        max_length=MAX_ITEMS,
        description="Undeclared rules to spare, such as those of a load balancer controller.",
    )
    class_name: ObjectName | None = Field(
        None,
        description="The SecurityGroupClass that gives the account, region and limits; default if "
        "omitted. Only with --classes. It cannot change once the group exists.",
    )
    export: Export | None = Field(None, description="Publish the group's ID once it is Ready.")
    pod_selector: LabelSelector | None = Field(
        None,
        description="On EKS, give the group to these pods through a SecurityGroupPolicy. They then "
        "need egress rules, DNS included.",
    )
