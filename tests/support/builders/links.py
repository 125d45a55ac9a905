"""Rules from one group to another: as a spec writes them, as a person adds them, and in EC2."""

from tests.support.world import NAMESPACE


def rule(port, *peers):
    """A TCP rule. A peer is a pair, or a CIDR as a string."""
    return {
        "ipProtocol": "tcp",
        "fromPort": port,
        "userIDGroupPairs": [each for each in peers if isinstance(each, dict)],
        "ipRanges": [{"cidrIP": each} for each in peers if isinstance(each, str)],
    }


def allowing(port, *peers):
    return {"ingressRules": [rule(port, *peers)]}


def rules_in(world, group_id):
    """A group's rule IDs by (port, peer). An egress rule is (port, peer, "out")."""
    pages = world.client.get_paginator("describe_security_group_rules").paginate(
        Filters=[{"Name": "group-id", "Values": [group_id]}]
    )
    return {_form(each): each["SecurityGroupRuleId"] for each in pages.search("SecurityGroupRules")}


def rules_of(world, name, namespace=NAMESPACE):
    return rules_in(world, world.group_id(name, namespace))


def exists(world, group_id):
    this = [{"Name": "group-id", "Values": [group_id]}]
    return bool(world.client.describe_security_groups(Filters=this)["SecurityGroups"])


def foreign_group(world, name, **options):
    created = world.client.create_security_group(GroupName=name, Description="By hand", **options)
    return created["GroupId"]


def permission(port, peer):
    ports = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port}
    if peer.startswith("sg-"):
        return [ports | {"UserIdGroupPairs": [{"GroupId": peer}]}]
    return [ports | {"IpRanges": [{"CidrIp": peer}]}]


def allow_by_hand(world, group_id, port, peer):
    world.client.authorize_security_group_ingress(
        GroupId=group_id, IpPermissions=permission(port, peer)
    )


def revoke_by_hand(world, group_id, port, peer):
    world.client.revoke_security_group_ingress(
        GroupId=group_id, IpPermissions=permission(port, peer)
    )


def _form(shape):
    peer = shape.get("CidrIpv4") or shape.get("CidrIpv6") or shape["ReferencedGroupInfo"]["GroupId"]
    return (shape["FromPort"], peer, "out") if shape["IsEgress"] else (shape["FromPort"], peer)
