"""`sg-operator orphans`"""

import shlex
from collections.abc import Iterator
from functools import partial

import click

from sg_operator.cli import options
from sg_operator.cli.files.envelope import is_namespace
from sg_operator.cli.options import flag
from sg_operator.cli.output.text import counted, printable
from sg_operator.cli.remote.account import Account, read_live
from sg_operator.cli.remote.cluster import cluster_classes, cluster_objects
from sg_operator.kube.client import load_configuration
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import OWNER_TAGS
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.stored.kinds import GROUPS, RULE_SETS


@click.command()
@options.cluster_name_flag(
    help="The operator's --cluster-name in the cluster that KUBECONFIG points to."
)
@flag("--classes", is_flag=True, help="Also look in the account and region of each class.")
def orphans(cluster_name: str, classes: bool) -> None:
    """List this cluster's groups and rules that have no object.

    Prints a command to re-attach each and one to delete it, and runs neither. It needs to list
    SecurityGroups in every namespace.

    \b
    Example:
      AWS_REGION=eu-west-1 sg-operator orphans --cluster-name prod
    """
    click.echo("\n".join(read_live(partial(_report, cluster_name, classes))))


async def _report(cluster_name: str, classes: bool, home: Account) -> list[str]:
    """The command's output: each orphaned group and rule, and a total for each account."""
    policies = await cluster_classes() if classes else {}
    class_names: dict[Account, str | None] = {
        await home.under(policy): name for name, policy in policies.items()
    }
    class_names.setdefault(home, None)
    # Read EC2 first. Objects precede their groups, so a group created meanwhile is no false orphan.
    tagged = {account: await account.read.groups_by_owner(cluster_name) for account in class_names}
    made = {account: await account.read.rules_of_rule_sets(cluster_name) for account in tagged}
    connection = await load_configuration()
    # They are listed only if that can matter, so that other users need no further permission.
    listed = cluster_objects(connection, RULE_SETS)
    rule_sets = (
        {Key.of(body, RULE_SETS.name) async for body in listed} if any(made.values()) else set()
    )
    keys = {Key.of(body) async for body in cluster_objects(connection, GROUPS)}
    lines: list[str] = []
    for account, owned in tagged.items():
        orphaned_groups = [
            (key, group) for key in sorted(owned.keys() - keys) for group in owned[key]
        ]
        for key, group in orphaned_groups:
            lines += _group_entry(key, group, account.region, class_names[account])
        orphaned_rules = [
            (group_id, rule)
            for group_id, rule in made[account]
            if rule.owner and rule.owner.rule_set_key not in rule_sets
        ]
        for group_id, rule in orphaned_rules:
            lines += _rule_entry(group_id, rule, account.region)
        if made[account]:
            among = counted(len(made[account]), "rule")
            lines.append(
                f"{counted(len(orphaned_rules), 'orphan')} among the {among} that rule sets made."
            )
        total = counted(sum(map(len, owned.values())), "group")
        where = f"account {await account.id()}, {account.region}" if classes else account.region
        lines.append(
            f"{counted(len(orphaned_groups), 'orphan')} among {total} tagged for {cluster_name} in"
            f" {where}, compared with {counted(len(keys), 'object')} at {connection.host}."
        )
        if orphaned_groups and not keys & owned.keys():
            lines.append(
                f"No group has an object there: check that it is the cluster {cluster_name}."
            )
    return lines


def _rule_entry(group_id: str, live: LiveRule, region: str) -> Iterator[str]:
    """The lines for an orphaned rule: what it is, and how to re-attach or delete it."""
    key = live.owner.key if live.owner else None
    yield printable(f"{live.id} ({live.rule}) in {group_id} belonged to the rule set {key}")
    yield "  re-attach: apply a rule set of that name again"
    revoke = [
        "aws",
        "--region",
        region,
        "ec2",
        f"revoke-security-group-{live.rule.traffic.direction}",
    ]
    revoke += ["--group-id", group_id, "--security-group-rule-ids", live.id]
    yield f"  delete:    {shlex.join(revoke)}"
    yield ""


def _group_entry(key: Key, group: LiveGroup, region: str, class_name: str | None) -> Iterator[str]:
    """The lines for an orphaned group: what it is, and how to re-attach or delete it."""
    yield printable(f'{group.id} "{group.name}" in {group.vpc_id} belonged to {key}')
    scope = ["-n", key.namespace] if is_namespace(key.namespace) else []
    via = ["--class", class_name] if class_name else []
    export = shlex.join(["sg-operator", "export", "--group-id", group.id, *scope, *via])
    yield f"  re-attach: AWS_REGION={shlex.quote(region)} {export} | kubectl apply -f -"
    aws = ["aws", "--region", region, "ec2"]
    if group.name == "default":  # EC2 never deletes a VPC's own group
        tags = [f"Key={tag_key}" for tag_key in OWNER_TAGS]
        command = [*aws, "delete-tags", "--resources", group.id, "--tags", *tags]
        yield f"  release:   {shlex.join(command)}"
    else:
        yield f"  delete:    {shlex.join([*aws, 'delete-security-group', '--group-id', group.id])}"
    yield ""
