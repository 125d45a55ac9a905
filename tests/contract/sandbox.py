"""Two VPCs to try things in, and short ways to say them through boto3."""

import itertools
from contextlib import ExitStack
from functools import cached_property

from botocore.exceptions import ClientError

OK = "OK"
UNKNOWN_GROUP = "sg-0123456789abcdef0"
UNKNOWN_RULE = "sgr-0123456789abcdef0"


def code(call, *args, **kwargs):
    """The call's error code, or OK."""
    try:
        call(*args, **kwargs)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return OK


def permission(protocol, *ports, peer="10.0.0.0/8", **details):
    if peer.startswith("sg-"):
        entries, key = "UserIdGroupPairs", "GroupId"
    elif peer.startswith("pl-"):
        entries, key = "PrefixListIds", "PrefixListId"
    else:
        entries, key = ("Ipv6Ranges", "CidrIpv6") if ":" in peer else ("IpRanges", "CidrIp")
    traffic = dict(zip(("FromPort", "ToPort"), ports, strict=False))
    return {"IpProtocol": protocol, **traffic, entries: [{key: peer, **details}]}


def tcp(port, peer="10.0.0.0/8", **details):
    return permission("tcp", port, port, peer=peer, **details)


def update(rule_id, port, **body):
    rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port, **body}
    return {"SecurityGroupRuleId": rule_id, "SecurityGroupRule": rule}


def where(filters):
    return [{"Name": name, "Values": values} for name, values in filters.items()]


def tag_list(tags):
    return [{"Key": key, "Value": value} for key, value in tags.items()]


class Sandbox:
    """Everything that it makes is in its own VPCs, but for prefix lists. `close` removes it all."""

    def __init__(self, client):
        self.client = client
        self._serials = itertools.count()
        self._cleanup = ExitStack()
        self._vpcs = []

    @cached_property
    def vpc(self):
        return self._create_vpc()

    @cached_property
    def ipv6_vpc(self):
        return self._create_vpc(AmazonProvidedIpv6CidrBlock=True)

    @cached_property
    def subnet(self):
        reply = self.client.create_subnet(VpcId=self.vpc, CidrBlock="10.0.0.0/24")
        self._cleanup.callback(self.client.delete_subnet, SubnetId=reply["Subnet"]["SubnetId"])
        return reply["Subnet"]["SubnetId"]

    def prefix_list(self, max_entries):
        list_id = self.client.create_managed_prefix_list(
            PrefixListName="sg-operator-contract", MaxEntries=max_entries, AddressFamily="IPv4"
        )["PrefixList"]["PrefixListId"]
        self._cleanup.callback(self.client.delete_managed_prefix_list, PrefixListId=list_id)
        return list_id

    def interface(self, group):
        reply = self.client.create_network_interface(SubnetId=self.subnet, Groups=[group])
        return reply["NetworkInterface"]["NetworkInterfaceId"]

    def create(self, name=None, **params):
        name = name or f"group-{next(self._serials)}"
        defaults = {"GroupName": name, "Description": "contract", "VpcId": self.vpc}
        return self.client.create_security_group(**defaults | params)

    def group(self, name=None, **params):
        return self.create(name, **params)["GroupId"]

    def authorize(self, group, *permissions, **params):
        return self.client.authorize_security_group_ingress(
            GroupId=group, IpPermissions=permissions, **params
        )["SecurityGroupRules"]

    def rule(self, group, permission):
        return self.authorize(group, permission)[0]["SecurityGroupRuleId"]

    def revoke(self, group, *rule_ids):
        return self.client.revoke_security_group_ingress(
            GroupId=group, SecurityGroupRuleIds=rule_ids
        )

    def modify(self, group, *updates):
        self.client.modify_security_group_rules(GroupId=group, SecurityGroupRules=updates)

    def delete(self, group):
        self.client.delete_security_group(GroupId=group)

    def items(self, method, key, filters, **params):
        pages = self.client.get_paginator(method).paginate(Filters=where(filters), **params)
        return [item for page in pages for item in page[key]]

    def groups(self, filters):
        filters = {"vpc-id": self._vpcs} | filters
        return self.items("describe_security_groups", "SecurityGroups", filters, MaxResults=1000)

    def ids(self, filters):
        return {group["GroupId"] for group in self.groups(filters)}

    def describe(self, group):
        return self.client.describe_security_groups(GroupIds=[group])["SecurityGroups"][0]

    def tags(self, group):
        return {tag["Key"]: tag["Value"] for tag in self.describe(group).get("Tags", ())}

    def rules(self, group, *, egress=False):
        found = self.items(
            "describe_security_group_rules", "SecurityGroupRules", {"group-id": [group]}
        )
        return [rule for rule in found if rule["IsEgress"] == egress]

    def ports(self, group):
        return sorted(rule["FromPort"] for rule in self.rules(group))

    def close(self):
        with self._cleanup:
            for vpc in self._vpcs:
                self._empty(vpc)

    def _create_vpc(self, **params):
        tags = [{"ResourceType": "vpc", "Tags": tag_list({"Name": "sg-operator-contract"})}]
        reply = self.client.create_vpc(CidrBlock="10.0.0.0/16", TagSpecifications=tags, **params)
        vpc = reply["Vpc"]["VpcId"]
        self._vpcs.append(vpc)
        self._cleanup.callback(self.client.delete_vpc, VpcId=vpc)
        return vpc

    def _empty(self, vpc):
        inside = {"vpc-id": [vpc]}
        for each in self.items("describe_network_interfaces", "NetworkInterfaces", inside):
            self.client.delete_network_interface(NetworkInterfaceId=each["NetworkInterfaceId"])
        groups = [each for each in self.groups(inside) if each["GroupName"] != "default"]
        for each in groups:
            group = each["GroupId"]
            if any(item["UserIdGroupPairs"] for item in each["IpPermissions"]):
                self.revoke(group, *(rule["SecurityGroupRuleId"] for rule in self.rules(group)))
            if egress := [item for item in each["IpPermissionsEgress"] if item["UserIdGroupPairs"]]:
                self.client.revoke_security_group_egress(GroupId=group, IpPermissions=egress)
        for each in groups:
            self.delete(each["GroupId"])
