"""`sg-operator orphans`"""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import aclosing
from functools import partial

import click

from sg_operator.cli import options
from sg_operator.cli.files.envelope import is_namespace
from sg_operator.cli.files.findings import counted, printable
from sg_operator.cli.options import flag
from sg_operator.cli.remote.account import Account
from sg_operator.cli.remote.cluster_classes import cluster_classes
from sg_operator.cli.remote.live import read_live
from sg_operator.kube.client import KubeClient, KubeError, load_configuration
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import API_VERSION, OWNER_TAGS, PLURAL
from sg_operator.model.live import LiveGroup


@click.command()
@options.cluster_name_flag(
    help="The operator's --cluster-name in the cluster that KUBECONFIG points to."
)
@flag("--classes", is_flag=True, help="Also look in the account and region of each class.")
def orphans(cluster_name: str, classes: bool) -> None:
    """List groups that carry this cluster's tags and have no object.

    Prints a command to re-attach each and one to delete it, and runs neither. It needs to list
    SecurityGroups in every namespace.

    \b
    Example:
      AWS_REGION=eu-west-1 sg-operator orphans --cluster-name prod
    """
    click.echo("\n".join(read_live(partial(_report, cluster_name, classes))))


async def _report(cluster_name: str, classes: bool, home: Account) -> list[str]:
    policies = await cluster_classes() if classes else {}
    places: dict[Account, str | None] = {await home.under(p): n for n, p in policies.items()}
    places.setdefault(home, None)
    # EC2 first: an object is older than its group, so one made meanwhile is not taken for lost.
    owned = {account: await account.groups_by_owner(cluster_name) for account in places}
    keys, server = await _objects()
    lines = []
    for account, class_name in places.items():
        where = f"account {await account.id()}, {account.region}" if classes else account.region
        lines += _section(
            cluster_name, owned[account], keys, server, account.region, where, class_name
        )
    return lines


def _section(
    cluster_name: str,
    owned: Mapping[Key, list[LiveGroup]],
    keys: set[Key],
    server: str,
    region: str,
    where: str,
    class_name: str | None,
) -> list[str]:
    lost = [(key, group) for key in sorted(owned.keys() - keys) for group in owned[key]]
    lines = [line for key, group in lost for line in _entry(key, group, region, class_name)]
    tagged = counted(sum(map(len, owned.values())), "group")
    lines.append(
        f"{counted(len(lost), 'orphan')} among {tagged} tagged for {cluster_name} in"
        f" {where}, compared with {counted(len(keys), 'object')} at {server}."
    )
    if lost and not keys & owned.keys():
        lines.append(f"No group has an object there: check that it is the cluster {cluster_name}.")
    return lines


async def _objects() -> tuple[set[Key], str]:
    connection = await load_configuration()
    try:
        async with aclosing(KubeClient(connection)) as client:
            keys = {Key.of(each) async for each in client.items(f"/apis/{API_VERSION}/{PLURAL}")}
    except KubeError as error:
        raise KubeError(
            f"cannot list the cluster's SecurityGroups ({error}): check KUBECONFIG's context,"
            " the CRD and your permissions"
        ) from error
    return keys, connection.host


def _entry(key: Key, group: LiveGroup, region: str, class_name: str | None) -> Iterator[str]:
    yield printable(f'{group.id} "{group.name}" in {group.vpc_id} belonged to {key}')
    scope = ["-n", key.namespace] if is_namespace(key.namespace) else []
    via = ["--class", class_name] if class_name else []
    export = shlex.join(["sg-operator", "export", "--group-id", group.id, *scope, *via])
    yield f"  re-attach: AWS_REGION={shlex.quote(region)} {export} | kubectl apply -f -"
    aws = ["aws", "--region", region, "ec2"]
    if group.name == "default":  # EC2 never deletes a VPC's own group
        tags = [f"Key={each}" for each in OWNER_TAGS]
        command = [*aws, "delete-tags", "--resources", group.id, "--tags", *tags]
        yield f"  release:   {shlex.join(command)}"
    else:
        yield f"  delete:    {shlex.join([*aws, 'delete-security-group', '--group-id', group.id])}"
    yield ""
