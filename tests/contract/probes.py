"""For each switch in Quirks, a way to see through boto3 whether an EC2 behaves so."""

from tests.contract.sandbox import OK, UNKNOWN_GROUP, UNKNOWN_RULE, code, permission, tcp, update

CIDR = {"CidrIpv4": "10.0.0.0/8"}


def unknown_vpc_code_varies(ec2, _):
    return code(ec2.group, VpcId="vpc-0123456789abcdef0") != "InvalidVpcID.NotFound"


def mixed_ids_succeed(ec2, group):
    return code(ec2.client.describe_security_groups, GroupIds=[group, UNKNOWN_GROUP]) == OK


def partial_authorize(ec2, group):
    ec2.authorize(group, tcp(2))
    code(ec2.authorize, group, tcp(1), tcp(2), tcp(3))
    return ec2.ports(group) != [2]


def partial_revoke(ec2, group):
    code(ec2.revoke, group, ec2.rule(group, tcp(1)), UNKNOWN_RULE)
    return ec2.ports(group) != [1]


def partial_modify(ec2, group):
    good = update(ec2.rule(group, tcp(1)), 2, **CIDR)
    code(ec2.modify, group, good, update(UNKNOWN_RULE, 3, **CIDR))
    return ec2.ports(group) != [1]


def authorize_takes_any_size(ec2, group):
    """Such a call fails either way. If its size is allowed, it gets as far as the quota."""
    result = code(ec2.authorize, group, *map(tcp, range(1001)))
    return result == "RulesPerSecurityGroupLimitExceeded"


def modify_allows_duplicates(ec2, group):
    ec2.authorize(group, tcp(1))
    return code(ec2.modify, group, update(ec2.rule(group, tcp(2)), 1, **CIDR)) == OK


def modify_keeps_omitted_description(ec2, group):
    ec2.modify(group, update(ec2.rule(group, tcp(1, Description="old")), 1, **CIDR))
    return ec2.rules(group)[0].get("Description") == "old"


def icmpv6_reads_as_number(ec2, group):
    ec2.authorize(group, permission("58", -1, -1, peer="::/0"))
    return ec2.rules(group)[0]["IpProtocol"] == "58"


def protocol_keeps_case(ec2, group):
    ec2.authorize(group, permission("TCP", 1, 1))
    return ec2.rules(group)[0]["IpProtocol"] == "TCP"


def all_is_a_protocol(ec2, group):
    return code(ec2.authorize, group, permission("all", -1, -1)) == OK


def other_protocols_omit_ports(ec2, group):
    ec2.authorize(group, permission("50", -1, -1))
    return "FromPort" not in ec2.rules(group)[0]
