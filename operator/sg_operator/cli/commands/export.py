"""`sg-operator export`"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import click

from sg_operator.analysis.export import Export, object_names
from sg_operator.cli import options
from sg_operator.cli.output.text import counted, warn
from sg_operator.cli.output.yaml_output import as_yaml
from sg_operator.cli.remote.account import Account, read_live
from sg_operator.cli.remote.ack import ack_objects
from sg_operator.cli.remote.cluster import cluster_classes
from sg_operator.cli.remote.selection import Selection, selection_options
from sg_operator.model.base.key import Key
from sg_operator.model.live import LiveGroup
from sg_operator.model.policy.class_policy import ClassPolicy
from sg_operator.model.rule import PeerKind


@click.command()
@selection_options
@click.option("--from-ack", is_flag=True, help="The groups of the cluster's ACK objects.")
@click.option(
    "--class",
    "class_name",
    metavar="NAME",
    help="Read the account and region of this class of the cluster, and write its className.",
)
@click.option(
    "-n",
    "--namespace",
    type=options.namespace,
    metavar="NAME",
    help="The namespace to write in the manifests. With --from-ack, the only one to read.",
)
@click.option(
    "--take-over",
    is_flag=True,
    help="Declare the rules and tags of groups that a service or controller manages.",
)
def export(
    from_ack: bool, namespace: str | None, class_name: str | None, take_over: bool, **flags: Any
) -> None:
    """Print manifests that adopt live groups and change no rule.

    Each has adopt.groupID, mode: Observe and deletionPolicy: Retain. Different flags narrow each
    other. What another service or controller manages is left to it, with keepRules. It only reads.
    Warnings go to standard error.

    \b
    Examples:
      sg-operator export --vpc-id vpc-0123456789abcdef0 -n network > groups.yaml
      sg-operator export --tag team=shop --tag env=prod
      sg-operator export --from-ack > groups.yaml
    """
    selection = Selection(**flags)
    if not (selection or from_ack):
        raise click.UsageError("Choose groups with --vpc-id, --group-id, --tag or --from-ack.")
    warnings: list[str] = []

    async def job(account: Account) -> list[Export]:
        policy = await _class_named(class_name, warnings) if class_name else None
        account = await account.under(policy)
        if from_ack:
            groups, keys = await _groups_of_ack_objects(account, selection, namespace, warnings)
        else:
            groups = await _adoptable(account, await selection.groups(account), warnings)
            keys = {
                group_id: Key(namespace or "", name)
                for group_id, name in object_names(groups).items()
            }
        return await _exports(account, groups, keys, take_over, warnings)

    exports = read_live(job)
    for manifest in (exported.manifest for exported in exports if class_name):
        manifest["spec"] = {"className": class_name} | manifest["spec"]
    for warning in warnings:
        warn(warning)
    if not exports:
        raise click.ClickException("there is no group to export: check the flags and AWS_REGION")
    for exported in exports:
        click.echo(as_yaml(exported.manifest, exported.comments).encode(), nl=False)
    click.echo(f"Exported {counted(len(exports), 'group')}.", err=True)


async def _class_named(name: str, warnings: list[str]) -> ClassPolicy:
    """Read a class from the cluster, and warn if it would refuse the exported manifests."""
    if (policy := (await cluster_classes()).get(name)) is None:
        raise click.ClickException(f"the cluster has no class {name}: see kubectl get sgclass")
    if not policy.allow_adoption:
        warnings.append(f"the class {name} will refuse these manifests until it has allowAdoption")
    return policy


async def _adoptable(
    account: Account, groups: Sequence[LiveGroup], warnings: list[str]
) -> list[LiveGroup]:
    """The groups that this account owns. A warning is added for each of the others."""
    own = await account.id()
    warnings += [
        f"{group.id}: left out, since account {group.account} owns it and only shares it"
        for group in groups
        if group.account != own
    ]
    return [group for group in groups if group.account == own]


async def _groups_of_ack_objects(
    account: Account, selection: Selection, namespace: str | None, warnings: list[str]
) -> tuple[list[LiveGroup], dict[str, Key]]:
    """The live groups of the cluster's ACK objects, and each one's object key by group ID.

    A warning is added for each object that is left out.
    """
    objects = await ack_objects(namespace)
    if selection:
        chosen = {group.id for group in await selection.groups(account)}
        objects = [ack_object for ack_object in objects if ack_object.group_id in chosen]
    live = await account.read.groups_by_id(
        {ack_object.group_id for ack_object in objects if ack_object.group_id}
    )
    keys: dict[str, Key] = {}
    for key, group_id, place, object_warnings in objects:
        warnings += [f"{key}: {warning}" for warning in object_warnings]
        if not group_id:
            warnings.append(f"{key}: left out, since it has no status.id yet")
        elif group_id not in live:
            hint = f"; ACK has it in {place}" if place else ""
            warnings.append(
                f"{key}: left out, since this account has no {group_id} in {account.region}{hint}"
            )
        elif keys.setdefault(group_id, key) != key:
            warnings.append(f"{key}: left out, since {group_id} is exported as {keys[group_id]}")
    return [live[group_id] for group_id in keys], keys


async def _exports(
    account: Account,
    groups: Sequence[LiveGroup],
    keys: dict[str, Key],
    take_over: bool,
    warnings: list[str],
) -> list[Export]:
    """Read the groups' rules and peers, and build their manifests in the order of their keys."""
    rules = await account.read.rules_by_group(keys)
    # Another account's groups cannot be seen, so only this one's can be known to be gone.
    visible_peers = {
        live.rule.peer.value
        for group in groups
        for live in rules[group.id]
        if live.rule.peer.kind is PeerKind.GROUP and live.user_id in (None, group.account)
    }
    peers = {group.id: group for group in groups}
    peers |= await account.read.groups_by_id(sorted(visible_peers - peers.keys()))
    gone = visible_peers - peers.keys()
    exports, now = [], datetime.now(UTC)
    for group in sorted(groups, key=lambda group: keys[group.id]):
        exported = Export(group, rules[group.id], keys, peers, take_over, now)
        stale = [
            f"{live.id} ({live.rule}) is stale, as its peer is gone: it is declared and stays,"
            " but could not be added again; remove it from the manifest"
            for live in exported.declared
            if live.rule.peer.value in gone
        ]
        warnings += [
            f"{keys[group.id].name} ({group.id}): {warning}"
            for warning in exported.warnings + stale
        ]
        exports.append(exported)
    return exports
