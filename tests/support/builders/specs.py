"""Shorthand for the parts of a spec that a test is not about."""

OFFICE = "10.20.0.0/16"
MISSING_GROUP = "sg-0123456789abcdef0"
MISSING_VPC = "vpc-0123456789abcdef0"


def tcp(port, **peers):
    """A rule for one port, from OFFICE unless peers are given."""
    return {"ipProtocol": "tcp", "fromPort": port, "toPort": port} | (peers or ranges(OFFICE))


def ranges(*cidrs):
    return {"ipRanges": [{"cidrIP": cidr} for cidr in cidrs]}


def from_groups(port, *pairs):
    return tcp(port, userIDGroupPairs=list(pairs))


def ref(name, **namespace):
    return {"groupRef": {"from": {"name": name} | namespace}}


def selector(**labels):
    return {"groupSelector": {"matchLabels": labels}}


def ingress(*rules):
    return {"ingressRules": list(rules)}


def tags(**values):
    return {"tags": [{"key": key, "value": value} for key, value in values.items()]}
