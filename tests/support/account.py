"""EC2 as the test sees it, and as someone at the console changes it."""

from collections import defaultdict

NAMESPACE_TAG = "sg-operator.dev/namespace"
NAME_TAG = "sg-operator.dev/name"
MANAGED_TAG = "sg-operator.dev/managed"


def tags_of(resource):
    return {tag["Key"]: tag["Value"] for tag in resource.get("Tags", [])}


class Account:
    def __init__(self, client, namespace):
        self.client = client
        self.namespace = namespace

    def groups(self):
        """The namespace's groups by object name. Fails if any object has two."""
        mine = [{"Name": f"tag:{NAMESPACE_TAG}", "Values": [self.namespace]}]
        groups = self.client.describe_security_groups(Filters=mine)["SecurityGroups"]
        by_object = {tags_of(group)[NAME_TAG]: group for group in groups}
        assert len(by_object) == len(groups), groups
        return by_object

    def group_ids(self):
        return {name: group["GroupId"] for name, group in self.groups().items()}

    def raw_rules(self, *group_ids):
        these = [{"Name": "group-id", "Values": group_ids}]
        pages = self.client.get_paginator("describe_security_group_rules").paginate(Filters=these)
        return list(pages.search("SecurityGroupRules"))

    def rules(self):
        """For each object, its rules' IDs by a line such as `in tcp 80 10.0.0.0/8 (office)`."""
        group_ids = self.group_ids()
        found = defaultdict(dict)
        for rule in self.raw_rules(*group_ids.values()):
            assert _line(rule) not in found[rule["GroupId"]], rule
            found[rule["GroupId"]][_line(rule)] = rule["SecurityGroupRuleId"]
        return {name: found[group_id] for name, group_id in group_ids.items()}

    def lines(self):
        return {name: set(rules) for name, rules in self.rules().items()}

    def open_port(self, group_id, port, *, egress=False, cidr="0.0.0.0/0"):
        ports = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port}
        authorize = (
            self.client.authorize_security_group_egress
            if egress
            else self.client.authorize_security_group_ingress
        )
        authorize(GroupId=group_id, IpPermissions=[ports | {"IpRanges": [{"CidrIp": cidr}]}])


def _line(rule):
    protocol = {"-1": "all", "58": "icmpv6"}.get(rule["IpProtocol"], rule["IpProtocol"])
    first, last = rule["FromPort"], rule["ToPort"]
    ports = f"{first}..{last}" if first != last else str(first) if first != -1 else None
    peer = (
        rule.get("CidrIpv4")
        or rule.get("CidrIpv6")
        or rule.get("PrefixListId")
        or rule["ReferencedGroupInfo"]["GroupId"].replace(rule["GroupId"], "self")
    )
    description = rule.get("Description") and f"({rule['Description']})"
    words = ["out" if rule["IsEgress"] else "in", protocol, ports, peer, description]
    return " ".join(filter(None, words))
