"""Shorthand for the parts of a spec that a test is not about."""

OFFICE = "10.20.0.0/16"
MISSING_GROUP = "sg-0123456789abcdef0"
MISSING_VPC = "vpc-0123456789abcdef0"


def rule(protocol="tcp", *ports, **peers):
    return {
        "ipProtocol": protocol,
        **dict(zip(("fromPort", "toPort"), ports, strict=False)),
        **(peers or {"ipRanges": [{"cidrIP": OFFICE}]}),
    }


def tcp(port, **peers):
    """A rule for one port, from OFFICE unless peers are given."""
    return rule("tcp", port, port, **peers)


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


def from_sets(port, *names):
    return tcp(port, addressSets=[{"name": name} for name in names])


def until(entry, time):
    return entry | {"expiresAt": time} if time else entry


def tagged(**values):
    return {"groupTags": values}
