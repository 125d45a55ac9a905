"""What IAM is asked about each call: one check for every resource that the call involves."""

from typing import NamedTuple

from tests.support.faults import TESTER_KEY
from tests.support.iam import Verdict, judge, tag_keys
from tests.support.strict_ec2.permissions import arn
from tests.support.strict_ec2.wire import EC2Error


class Policy(NamedTuple):
    statements: list
    kind: str  # as AWS's messages name it


class Check(NamedTuple):
    action: str
    arn: str
    keys: dict


def check_access(context):
    request = context.request
    if request.access_key == TESTER_KEY or request.action == "GetCallerIdentity":
        return  # AWS answers GetCallerIdentity even against a Deny
    policies = [
        policy
        for (principal, _), policy in context.ec2.policies.items()
        if principal in (None, request.access_key, request.account)
    ]
    for check in _checks(context) if policies else ():
        keys = check.keys | {"aws:RequestedRegion": request.region}
        verdicts = {judge(each.statements, *check[:2], keys): each.kind for each in policies}
        if kind := verdicts.get(Verdict.DENIED):
            article = "an" if kind.startswith("i") else "a"
            raise _refusal(request, check, f"with an explicit deny in {article} {kind}")
        if kind := verdicts.get(Verdict.NOT_ALLOWED):
            raise _refusal(request, check, f"because no {kind} allows the {check.action} action")


def _refusal(request, check, why):
    resource = "" if check.arn == "*" else f" on resource: {check.arn}"
    message = (
        f"User: arn:aws:iam::{request.account}:user/{request.access_key}"
        f" is not authorized to perform: {check.action}{resource} {why}"
    )
    if check.action.startswith("sts:"):
        return EC2Error("AccessDenied", message, 403)
    message = (
        f"You are not authorized to perform this operation. {message}."
        " Encoded authorization failure message: opaque"
    )
    return EC2Error("UnauthorizedOperation", message, 403)


def _checks(context):
    """A resource that does not exist is not checked: the action itself reports it."""
    name, params, region = context.request.action, context.request.params, context.region
    action = f"ec2:{name}"
    if name == "AssumeRole":
        yield Check("sts:AssumeRole", params["RoleArn"], {})
    elif name == "CreateSecurityGroup":
        yield from _on_new(context, "security-group")
        vpc_id = params.get("VpcId") or region.default_vpc_id()
        yield Check(action, arn(region, "vpc", vpc_id), {})
    elif name == "GetManagedPrefixListEntries":  # unlike a Describe, it is judged on its resource
        if found := region.prefix_lists.get(params["PrefixListId"]):
            owner = "aws" if found.owner == "AWS" else found.owner
            yield Check(action, f"arn:aws:ec2:{region.name}:{owner}:prefix-list/{found.id}", {})
    elif name in ("CreateTags", "DeleteTags"):
        for each in params["Resources"]:
            on = _on_rule if each.startswith("sgr-") else _on_group
            yield from on(context, each, _tags(params))
    elif "GroupId" in params:
        yield from _on_group(context, params["GroupId"])
        if name.startswith("Authorize") and params.get("TagSpecifications"):
            yield from _on_new(context, "security-group-rule")
        for update in params.get("SecurityGroupRules", ()):  # only Modify has these
            yield from _on_rule(context, update["SecurityGroupRuleId"])
            body = update.get("SecurityGroupRule", {})
            yield from _on_group(context, body.get("ReferencedGroupId"))
            if list_id := body.get("PrefixListId"):
                yield Check(action, arn(region, "prefix-list", list_id), {})
    else:
        yield Check(action, "*", {})


def _on_new(context, kind):
    request, new = context.request, arn(context.region, kind, "*")
    tags = {}
    for specification in request.params.get("TagSpecifications", ()):
        tags |= _tags(specification)
    keys = tag_keys(sets=tags)
    yield Check(f"ec2:{request.action}", new, keys)
    if tags:
        yield Check("ec2:CreateTags", new, keys | {"ec2:CreateAction": request.action})


def _on_group(context, group_id, sets=None):
    for home in context.neighbours():
        if group := home.groups.now.get(group_id):
            keys = tag_keys(has=group.tags if home is context.region else {}, sets=sets)
            keys["ec2:Vpc"] = arn(home, "vpc", group.vpc_id)
            action = f"ec2:{context.request.action}"
            yield Check(action, arn(home, "security-group", group_id), keys)


def _on_rule(context, rule_id, sets=None):
    region, action = context.region, f"ec2:{context.request.action}"
    for group in region.groups.now.values():
        for rule in group.rules:
            if rule.id == rule_id:
                keys = tag_keys(has=rule.tags, sets=sets)
                yield Check(action, arn(region, "security-group-rule", rule_id), keys)


def _tags(params):
    return {tag.get("Key", ""): tag.get("Value", "") for tag in params.get("Tags", ())}
