"""Puts a recording into a world. It holds Kubernetes bodies, EC2's own answers and IAM policies.

A recording is what users have stored, so it is never edited: when the test kit changes, this does.
"""

import json
from datetime import datetime
from pathlib import Path

from tests.support.strict_ec2.state import Group, Interface, Rule, Vpc

_IDS_IN_USE = 1000


def read(release):
    return json.loads(Path(__file__).with_name(f"{release}.json").read_text())


def restore(world, recording):
    """The world needs `ec2={"default_vpc": False}`. Its operator is left stopped."""
    world.operator.stop()
    world.run((datetime.fromisoformat(recording["time"]) - world.clock()).total_seconds())
    for each in recording["namespaces"]:
        world.api.label_namespace(each["metadata"]["name"], each["metadata"]["labels"])
    for body in recording["objects"]:
        body["metadata"]["uid"] = f"recorded-{body['metadata']['uid']}"
        world.api.store((body["metadata"]["namespace"], body["metadata"]["name"]), body)
    for path, body in recording["otherPaths"].items():
        for owner in body.get("metadata", {}).get("ownerReferences", ()):
            owner["uid"] = f"recorded-{owner['uid']}"
        world.api.others[path] = body
    for account, answers in recording["ec2"].items():
        _fill(world.ec2.region(account), answers)
        world.ec2.enforce(recording["policies"][account], account)


def _fill(region, answers):
    for _ in range(_IDS_IN_USE):  # so that no new ID equals a recorded one
        region.new_id("used")
    for each in answers["Vpcs"]:
        ipv6 = bool(each["Ipv6CidrBlockAssociationSet"])
        region.vpcs[each["VpcId"]] = Vpc(each["VpcId"], each["CidrBlock"], ipv6, each["IsDefault"])
    for each in answers["SecurityGroups"]:
        group_id, rules = each["GroupId"], answers["SecurityGroupRules"]
        region.groups.now[group_id] = Group(
            group_id,
            each["GroupName"],
            each["Description"],
            each["VpcId"],
            _tags(each),
            tuple(_rule(rule) for rule in rules if rule["GroupId"] == group_id),
        )
    for each in answers["NetworkInterfaces"]:
        groups = tuple(group["GroupId"] for group in each["Groups"])
        interface = Interface(each["NetworkInterfaceId"], each["VpcId"], groups)
        region.interfaces.now[interface.id] = interface


def _rule(shape):
    group = shape.get("ReferencedGroupInfo", {})
    return Rule(
        "egress" if shape["IsEgress"] else "ingress",
        shape["IpProtocol"],
        shape["FromPort"],
        shape["ToPort"],
        shape.get("CidrIpv4") or shape.get("CidrIpv6") or group["GroupId"],
        shape.get("Description", ""),
        _tags(shape),
        shape["SecurityGroupRuleId"],
        group.get("UserId"),
    )


def _tags(shape):
    return {each["Key"]: each["Value"] for each in shape.get("Tags", ())}
