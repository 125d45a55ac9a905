"""`sg-operator orphans`"""

import shlex
from collections.abc import Iterator
from contextlib import aclosing
from functools import partial

import click

from sg_operator.cli import options
from sg_operator.cli.account import Account
from sg_operator.cli.envelope import is_namespace
from sg_operator.cli.findings import counted, printable
from sg_operator.cli.live import read_live
from sg_operator.cli.options import flag
from sg_operator.kube.client import KubeClient, KubeError, load_configuration
from sg_operator.model.key import Key
from sg_operator.model.live import LiveGroup
from sg_operator.model.names import API_VERSION, OWNER_TAGS, PLURAL


@click.command()
@flag(
    "--cluster-name",
    required=True,
    type=options.cluster_name,
    metavar="NAME",
    help="The operator's --cluster-name in the cluster that KUBECONFIG points to.",
)
def orphans(cluster_name: str) -> None:
    """List groups that carry this cluster's tags and have no object.

    Prints a command to re-attach each and one to delete it, and runs neither. It needs to list
    SecurityGroups in every namespace.

    \b
    Example:
      AWS_REGION=eu-west-1 sg-operator orphans --cluster-name prod
    """
    click.echo("\n".join(read_live(partial(_report, cluster_name))))


async def _report(cluster_name: str, account: Account) -> list[str]:
    # EC2 first: an object is older than its group, so one made meanwhile is not taken for lost.
    owned = await account.groups_by_owner(cluster_name)
    keys, server = await _objects()
    lost = [(key, group) for key in sorted(owned.keys() - keys) for group in owned[key]]
    lines = [line for key, group in lost for line in _entry(key, group, account.region)]
    tagged = counted(sum(map(len, owned.values())), "group")
    lines.append(
        f"{counted(len(lost), 'orphan')} among {tagged} tagged for {cluster_name} in"
        f" {account.region}, compared with {counted(len(keys), 'object')} at {server}."
    )
    if lost and not keys & owned.keys():
        lines.append(f"No group has an object there: check that it is the cluster {cluster_name}.")
    return lines


async def _objects() -> tuple[set[Key], str]:
    configuration = await load_configuration()
    try:
        async with aclosing(KubeClient(configuration)) as client:
            keys = {Key.of(each) async for each in client.items(f"/apis/{API_VERSION}/{PLURAL}")}
    except KubeError as error:
        raise KubeError(
            f"cannot list the cluster's SecurityGroups ({error}): check KUBECONFIG's context,"
            " the CRD and your permissions"
        ) from error
    return keys, configuration.host


def _entry(key: Key, group: LiveGroup, region: str) -> Iterator[str]:
    yield printable(f'{group.id} "{group.name}" in {group.vpc_id} belonged to {key}')
    scope = ["-n", key.namespace] if is_namespace(key.namespace) else []
    export = shlex.join(["sg-operator", "export", "--group-id", group.id, *scope])
    yield f"  re-attach: AWS_REGION={shlex.quote(region)} {export} | kubectl apply -f -"
    aws = ["aws", "--region", region, "ec2"]
    if group.name == "default":  # EC2 never deletes a VPC's own group
        tags = [f"Key={each}" for each in OWNER_TAGS]
        command = [*aws, "delete-tags", "--resources", group.id, "--tags", *tags]
        yield f"  release:   {shlex.join(command)}"
    else:
        yield f"  delete:    {shlex.join([*aws, 'delete-security-group', '--group-id', group.id])}"
    yield ""
