"""Authorizing, revoking, modifying and describing rules."""

from collections import Counter
from contextlib import contextmanager
from functools import partial

from tests.support.strict_ec2 import filters, permissions
from tests.support.strict_ec2.actions.tags import tags_on_create
from tests.support.strict_ec2.context import invalid, no_rule
from tests.support.strict_ec2.wire import EC2Error, missing

_FIELDS = {"security-group-rule-id": lambda rule: [rule.id], "tag-key": lambda rule: rule.tags}


def authorize(direction, context, params):
    group = context.group(params.get("GroupId"))
    tags = tags_on_create(params, "security-group-rule")
    sent = permissions.read_permissions(context, direction, params.get("IpPermissions", ()))
    if not sent:
        raise missing("ipPermissions")
    if len(sent) > 1000 and not context.quirks.authorize_takes_any_size:
        raise invalid("A request may not hold more than 1000 rules")
    if len({rule.identity for rule in sent}) < len(sent):
        raise invalid("The same permission must not appear multiple times")
    present = {rule.identity for rule in group.rules}
    usage = Usage(context, group)
    with _editing(context, group, context.quirks.partial_authorize) as rules:
        for rule in sent:
            if rule.identity in present:
                raise _duplicate(rule)
            resolved = permissions.resolve_peer(context, group, rule)
            usage.add(resolved)
            (added,) = context.region.identified([resolved._replace(tags=tags)])
            rules[added.id] = added
    new = list(rules.values())[len(group.rules) :]
    shapes = [permissions.rule_shape(context, group.id, rule) for rule in new]
    return {"Return": True, "SecurityGroupRules": shapes}


def revoke(direction, context, params):
    group = context.group(params.get("GroupId"))
    rule_ids, sent = params.get("SecurityGroupRuleIds"), params.get("IpPermissions")
    if rule_ids and sent:
        message = "Only one of ipPermissions or securityGroupRuleIds can be specified"
        raise EC2Error("InvalidParameterCombination", message)
    if not rule_ids and not sent:
        raise missing("ipPermissions or securityGroupRuleIds")
    unknown = []
    if rule_ids:
        visible = context.rules(group)
        with _editing(context, group, context.quirks.partial_revoke) as rules:
            for rule_id in rule_ids:
                if rule_id not in visible or visible[rule_id].direction != direction:
                    raise no_rule(rule_id)
                rules.pop(rule_id, None)
    else:
        present = {rule.identity: rule.id for rule in group.rules}
        wanted = permissions.read_permissions(context, direction, sent)
        unknown = [rule for rule in wanted if rule.identity not in present]
        if unknown and group.vpc_id != context.region.default_vpc_id():
            message = "The specified rule does not exist in this security group."
            raise EC2Error("InvalidPermission.NotFound", message)
        with _editing(context, group, keep_on_error=False) as rules:
            for rule in wanted:
                rules.pop(present.get(rule.identity), None)
    return {
        "Return": True,
        "UnknownIpPermissions": permissions.permission_shapes(context, unknown, direction) or None,
        "RevokedSecurityGroupRules": [
            permissions.revoked_shape(context, group.id, rule)
            for rule in group.rules
            if rule.id not in rules
        ],
    }


def modify(context, params):
    group = context.group(params["GroupId"])
    visible, usage = context.rules(group), Usage(context, group)
    present = Counter(rule.identity for rule in group.rules)
    with _editing(context, group, context.quirks.partial_modify) as rules:
        for update in params["SecurityGroupRules"]:
            rule_id = update["SecurityGroupRuleId"]
            if rule_id not in visible:
                raise no_rule(rule_id)
            old = rules[rule_id]
            new = permissions.read_update(context, old, update.get("SecurityGroupRule", {}))
            new = permissions.resolve_peer(context, group, new)
            collides = new.identity != old.identity and present[new.identity]
            if collides and not context.quirks.modify_allows_duplicates:
                raise _duplicate(new)
            usage.add(new, replacing=old)
            present[old.identity] -= 1
            present[new.identity] += 1
            rules[rule_id] = new
    return {"Return": True}


def update_descriptions(direction, context, params):
    group = context.group(params.get("GroupId"))
    by_id, sent = params.get("SecurityGroupRuleDescriptions"), params.get("IpPermissions")
    if by_id and sent:
        message = "Only one of ipPermissions or securityGroupRuleDescriptions can be specified"
        raise EC2Error("InvalidParameterCombination", message)
    if not by_id and not sent:
        raise missing("ipPermissions or securityGroupRuleDescriptions")
    visible = {k: rule for k, rule in context.rules(group).items() if rule.direction == direction}
    ids = {rule.identity: rule.id for rule in visible.values()}
    with _editing(context, group, context.quirks.partial_modify) as rules:
        for entry in by_id or ():
            if (rule_id := entry.get("SecurityGroupRuleId")) not in visible:
                raise no_rule(rule_id)
            text = permissions.checked_description(entry)
            rules[rule_id] = rules[rule_id]._replace(description=text)
        for rule in permissions.read_permissions(context, direction, sent or ()):
            if not (rule_id := ids.get(rule.identity)):
                message = "The specified rule does not exist in this security group."
                raise EC2Error("InvalidPermission.NotFound", message)
            rules[rule_id] = rules[rule_id]._replace(description=rule.description)
    return {"Return": True}


def describe(context, params):
    groups, wanted = context.readable_groups, set(params.get("SecurityGroupRuleIds", ()))
    if wanted and (unknown := wanted - {r.id for group in groups.values() for r in group.rules}):
        raise no_rule(min(unknown))
    filters.check_limits(params)
    on_groups, on_rules = filters.split(params, "group-id")
    group_matches = filters.matcher(on_groups, {"group-id": lambda group_id: [group_id]})
    rule_matches = filters.matcher(on_rules, _FIELDS)

    def after(cursor):
        first_group = cursor.partition("/")[0]
        for group_id in sorted(filters.named_groups(params, groups)):
            if group_id >= first_group and group_matches(group_id):
                for rule in groups[group_id].rules:
                    key = f"{group_id}/{rule.id}"
                    if key > cursor and (not wanted or rule.id in wanted) and rule_matches(rule):
                        yield key, (group_id, rule)

    found, token = filters.page(context, params, after, ids="SecurityGroupRuleIds")
    shapes = [permissions.rule_shape(context, *each) for each in found]
    return {"SecurityGroupRules": shapes, "NextToken": token}


@contextmanager
def _editing(context, group, keep_on_error):
    """The group's rules by ID, stored as one change at the end."""
    rules = {rule.id: rule for rule in group.rules}
    try:
        yield rules
    except EC2Error:
        if keep_on_error:
            context.region.set_rules(group.id, rules.values())
        raise
    context.region.set_rules(group.id, rules.values())


class Usage:
    """What a group's rules count towards the quota, by direction and address family."""

    def __init__(self, context, group):
        self._prefix_lists = context.region.prefix_lists
        self._quota = group.max_rules or context.ec2.rule_quota
        self._used = Counter()
        for rule in group.rules:
            self._used.update(self._weight(rule))

    @property
    def most(self):
        return max(self._used.values(), default=0)

    def add(self, rule, replacing=None):
        change = Counter(self._weight(rule))
        if replacing:
            change.subtract(self._weight(replacing))
        self._used.update(change)
        if any(self._used[pool] > self._quota for pool in +change):
            message = "The maximum number of rules per security group has been reached."
            raise EC2Error("RulesPerSecurityGroupLimitExceeded", message)

    def _weight(self, rule):
        if prefix_list := self._prefix_lists.get(rule.peer):
            return {(rule.direction, prefix_list.family): prefix_list.max_entries}
        families = ("ipv4", "ipv6") if rule.peer_kind == "group" else (rule.peer_kind,)
        return {(rule.direction, family): 1 for family in families}


def _duplicate(rule):
    protocol = "ALL" if rule.protocol == "-1" else rule.protocol.upper()
    ports = f", from port: {rule.from_port}, to port: {rule.to_port}" if rule.from_port >= 0 else ""
    message = f'the specified rule "peer: {rule.peer}, {protocol}{ports}, ALLOW" already exists'
    return EC2Error("InvalidPermission.Duplicate", message)


ACTIONS = {
    "AuthorizeSecurityGroupIngress": partial(authorize, "ingress"),
    "AuthorizeSecurityGroupEgress": partial(authorize, "egress"),
    "RevokeSecurityGroupIngress": partial(revoke, "ingress"),
    "RevokeSecurityGroupEgress": partial(revoke, "egress"),
    "ModifySecurityGroupRules": modify,
    "UpdateSecurityGroupRuleDescriptionsIngress": partial(update_descriptions, "ingress"),
    "UpdateSecurityGroupRuleDescriptionsEgress": partial(update_descriptions, "egress"),
    "DescribeSecurityGroupRules": describe,
}
