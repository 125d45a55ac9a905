"""Creating, describing and deleting security groups."""

from tests.support.strict_ec2 import filters
from tests.support.strict_ec2.actions.max_rules import check_value, update_shape
from tests.support.strict_ec2.actions.tags import tags_on_create
from tests.support.strict_ec2.context import check_group_id, invalid, no_group
from tests.support.strict_ec2.permissions import TEXT, TEXT_RULE, arn, permission_shapes, tag_shapes
from tests.support.strict_ec2.state import Group, Update, default_egress
from tests.support.strict_ec2.wire import EC2Error

_FIELDS = {
    "group-id": lambda group: [group.id],
    "group-name": lambda group: [group.name],
    "description": lambda group: [group.description],
    "vpc-id": lambda group: [group.vpc_id],
    "tag-key": lambda group: group.tags,
    "ip-permission.group-id": lambda group: group.peers("ingress"),
    "egress.ip-permission.group-id": lambda group: group.peers("egress"),
}


def create(context, params):
    region = context.region
    name, description = params["GroupName"].rstrip(" "), params["Description"]
    for label, text in ("name", name), ("description", description):
        if not text or not TEXT.fullmatch(text):
            raise invalid(
                f"Invalid security group {label}. Valid {label}s are non-empty {TEXT_RULE}"
            )
    if name.startswith("sg-"):
        raise invalid(f"Value ({name}) for parameter GroupName is invalid. It may not be sg-*.")
    if name.lower() == "default":
        raise EC2Error("InvalidGroup.Reserved", "The security group 'default' is reserved")
    vpc_id = params.get("VpcId") or region.default_vpc_id()
    if not vpc_id:
        raise EC2Error("VPCIdNotSpecified", "No default VPC for this user")
    vpc, tags = context.vpc(vpc_id), tags_on_create(params, "security-group")
    groups = region.groups.now.values()
    if any(each.vpc_id == vpc_id and each.name.lower() == name.lower() for each in groups):
        message = f"The security group '{name}' already exists for VPC '{vpc_id}'"
        raise EC2Error("InvalidGroup.Duplicate", message)
    if len(groups) >= context.ec2.group_quota:
        message = "The maximum number of security groups has been reached."
        raise EC2Error("SecurityGroupLimitExceeded", message)
    update = None
    if (max_rules := params.get("MaxRules")) is not None:
        check_value(context, max_rules)
        update = Update(None, "modify-complete", context.ec2.clock())
    group_id, rules = region.new_id("sg"), region.identified(default_egress(vpc))
    region.groups.put(
        Group(group_id, name, description, vpc_id, tags, rules, max_rules, update=update)
    )
    return {
        "MaxRules": max_rules,
        "GroupId": group_id,
        "SecurityGroupArn": arn(region, "security-group", group_id),
        "Tags": tag_shapes(tags) or None,
    }


def delete(context, params):
    region, group = context.region, context.group(params.get("GroupId"))
    if group.name == "default":
        message = f'the specified group: "{group.id}" name: "default" cannot be deleted by a user'
        raise EC2Error("CannotDelete", message)
    referrers = [
        (home, other)
        for home in context.neighbours()
        for other in home.groups.now.values()
        if other is not group and group.id in other.peers()
    ]
    if (
        any(home is region and other.vpc_id == group.vpc_id for home, other in referrers)
        or any(group.id in interface.group_ids for interface in region.interfaces.now.values())
        or set(group.associations.values()) - {"association-failed", "disassociated"}
    ):
        raise EC2Error("DependencyViolation", f"resource {group.id} has a dependent object")
    region.groups.remove(group.id)
    for home, other in referrers:  # in other VPCs or accounts, where the rule stays behind
        home.set_rules(
            other.id,
            (r._replace(peer_account=None) if r.peer == group.id else r for r in other.rules),
        )
    return {"Return": True, "GroupId": group.id}


def describe(context, params):
    groups = context.readable_groups
    if wanted := params.get("GroupIds"):
        for group_id in wanted:
            check_group_id(group_id)
        groups = {each: groups[each] for each in wanted if each in groups}
        unknown = [each for each in wanted if each not in groups]
        if unknown and not (groups and context.quirks.mixed_ids_succeed):
            raise no_group(unknown[0])
    groups = filters.named_groups(params, groups)
    fields = _FIELDS | {"owner-id": lambda group: [context.home_of(group.id).account]}
    found, token = filters.select(context, params, groups, fields, ids="GroupIds")
    return {"SecurityGroups": [_shape(context, group) for group in found], "NextToken": token}


def describe_associations(context, params):
    shapes = {
        f"{group.id} {vpc_id}": {"GroupId": group.id, "VpcId": vpc_id, "State": state}
        for group in context.readable_groups.values()
        for vpc_id, state in group.associations.items()
    }
    fields = {"group-id": lambda shape: [shape["GroupId"]]}
    found, token = filters.select(context, params, shapes, fields)
    return {"SecurityGroupVpcAssociations": found, "NextToken": token}


def _shape(context, group):
    home = context.home_of(group.id)
    return {
        "GroupId": group.id,
        "GroupName": group.name,
        "Description": group.description,
        "VpcId": group.vpc_id,
        "OwnerId": home.account,
        "SecurityGroupArn": arn(home, "security-group", group.id),
        "Tags": tag_shapes(group.tags) or None,
        "MaxRules": group.max_rules,
        "MaxRulesUpdate": update_shape(context, group.update),
        "IpPermissions": permission_shapes(context, group.rules, "ingress"),
        "IpPermissionsEgress": permission_shapes(context, group.rules, "egress"),
    }


ACTIONS = {
    "CreateSecurityGroup": create,
    "DeleteSecurityGroup": delete,
    "DescribeSecurityGroups": describe,
    "DescribeSecurityGroupVpcAssociations": describe_associations,
}
