"""Each action takes a context and boto3's parameters, and gives boto3's result."""

from tests.support.strict_ec2.actions import groups, network, rules, tags


def _get_caller_identity(context, _):
    account, key = context.request.account, context.request.access_key
    return {"Account": account, "UserId": key, "Arn": f"arn:aws:iam::{account}:user/{key}"}


ACTIONS = {
    "GetCallerIdentity": _get_caller_identity,
    **groups.ACTIONS,
    **network.ACTIONS,
    **rules.ACTIONS,
    **tags.ACTIONS,
}
