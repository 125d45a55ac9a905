"""Ask IAM about each of the operator's calls, without making it."""

from collections.abc import Iterator

from sg_operator.ec2 import shapes
from sg_operator.ec2.caller import Caller
from sg_operator.ec2.errors import AwsError
from sg_operator.model.desired import DesiredRule
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.names import CLUSTER_TAG, MANAGED_TAG, PREFIX
from sg_operator.model.rule import Direction, Peer, PeerKind, Rule, Traffic

# An action with its parameters, or with None if there is nothing to try it on.
Probe = tuple[str, shapes.Shape | None]

_READS = (
    "DescribeSecurityGroups",
    "DescribeSecurityGroupRules",
    "DescribeVpcs",
    "DescribeNetworkInterfaces",
    "DescribeManagedPrefixLists",
)
# An experimental protocol and a documentation address, so that it matches no real rule.
_NO_TRAFFIC = Rule(Traffic(Direction.INGRESS, "253"), Peer(PeerKind.IPV4, "192.0.2.1/32"))


class DryRuns:
    def __init__(self, call: Caller) -> None:
        self._call = call

    async def refusal(self, action: str, parameters: shapes.Shape) -> AwsError | None:
        try:
            await self._call.read(action, DryRun=True, **parameters)
        except AwsError as error:
            return None if error.code == "DryRunOperation" else error
        return None


def read_probes() -> Iterator[Probe]:
    for action in _READS:
        yield action, {"MaxResults": 5}


def write_probes(
    owner: Owner, vpc_id: str | None, group: LiveGroup | None, rule: LiveRule | None
) -> Iterator[Probe]:
    """The policy is conditioned on tags, so most need a group of this cluster, and one a rule."""

    def on_group(**parameters: object) -> shapes.Shape | None:
        return {"GroupId": group.id, **parameters} if group else None

    def tagging(tag: shapes.Shape) -> shapes.Shape | None:
        return {"Resources": [group.id], "Tags": [tag]} if group else None

    create = {
        "GroupName": f"k8s/{owner}",
        "Description": "A dry run",
        "VpcId": vpc_id,
        "TagSpecifications": shapes.tags_on("security-group", owner.tags),
    }
    yield "CreateSecurityGroup", create if vpc_id else None
    permissions = [shapes.permission(DesiredRule(_NO_TRAFFIC))]
    managed = shapes.tags_on("security-group-rule", {MANAGED_TAG: "true"})
    for direction in ("Ingress", "Egress"):
        authorize = on_group(IpPermissions=permissions, TagSpecifications=managed)
        yield f"AuthorizeSecurityGroup{direction}", authorize
        yield f"RevokeSecurityGroup{direction}", on_group(IpPermissions=permissions)
    modify = on_group(SecurityGroupRules=[shapes.rule_update(rule)]) if rule else None
    yield "ModifySecurityGroupRules", modify
    yield "CreateTags", tagging({"Key": CLUSTER_TAG, "Value": owner.cluster})
    yield "DeleteTags", tagging({"Key": f"{PREFIX}dry-run"})
    yield "DeleteSecurityGroup", on_group()
