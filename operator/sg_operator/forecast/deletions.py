"""The objects that only the base has: what pruning them would do, and what would stop it."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import replace

from sg_operator.forecast.cluster import Cluster
from sg_operator.forecast.objects import Bundle
from sg_operator.forecast.report import Blocker, Deletion, Referrer
from sg_operator.gather.deletion import read_deletion
from sg_operator.gather.group import locate
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CREATOR_TAG, KIND, OWNER_TAGS
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.group.deletion import DeletionPlan
from sg_operator.model.group.refusals import may_clean_up
from sg_operator.model.group.request import Request
from sg_operator.model.rule import Peer, PeerKind
from sg_operator.model.stored.status import Status
from sg_operator.model.stored.with_rules import ResourceWithRules


async def plan_deletion(cluster: Cluster, key: Key, is_unblocked: bool = False) -> Deletion:
    """Plan the pruning of one object, and change nothing yet.

    `is_unblocked` is true if every rule that refers to its group is known to go in the end.
    """
    scope = cluster.scope(key)
    request = scope.request
    deletion = Deletion(request, blockers=[*_lifecycle_blockers(request, scope.status)])
    try:
        found = (await locate(scope, scope.status))[1] if key.kind == KIND else None
    except ProblemError:  # several groups have its tags, and it deletes none of them
        return deletion
    if not (found and found.own and found.own.owner == request.owner):
        return deletion
    deletion.group = found.own
    if deletion.action == "delete":
        plan = await read_deletion(scope, found.own)
        deletion.rules = await scope.find.rules(found.own.id)
        deletion.referrers_losing_rules = [
            Referrer(part.referrer, part.rules) for part in plan.droppable
        ]
        if is_unblocked:
            lasting, peer = plan.lasting_referrers, Peer(PeerKind.GROUP, found.own.id)
            rules_in = await scope.find.rules_to(peer, [group.id for group in lasting])
            deletion.referrers_losing_rules += (
                Referrer(group, rules_in(group.id)) for group in lasting
            )
        else:
            deletion.blockers += _dependency_blockers(cluster, plan)
    return deletion


async def no_longer_blocked(cluster: Cluster, deletions: Iterable[Deletion]) -> set[Key]:
    """Find the deletions that only referring rules blocked, and that later steps have freed.

    Each is planned again, against EC2 as the forecast has left it.
    """
    waiting = [
        deletion.key
        for deletion in deletions
        if {blocker.kind for blocker in deletion.blockers} == {"rule"}
    ]
    replanned = await asyncio.gather(*(plan_deletion(cluster, key) for key in waiting))
    return {deletion.key for deletion in replanned if not deletion.blockers}


def apply_deletion(cluster: Cluster, deletion: Deletion) -> None:
    """Delete, in memory, a SecurityGroup that nothing blocks, and delete or untag its group.

    Rules that refer to the group are left for their own objects' plans to remove.
    """
    request, group = deletion.request, deletion.group
    ec2 = cluster.ec2_for(request.resource)
    if group and deletion.action == "delete":
        ec2.delete(group.id)
    elif group and not request.only_observes:  # an observer's group keeps its tags
        ownership_keys = (*OWNER_TAGS, CREATOR_TAG)
        tags = {key: value for key, value in group.tags.items() if key not in ownership_keys}
        ec2.update(replace(group, tags=tags))
    cluster.objects.remove(request.resource.key)


async def retain_rules(cluster: Cluster, request: Request) -> None:
    """Delete a rule set whose rules stay in EC2. Unless it only observes, they lose its tags."""
    key, ec2 = request.resource.key, cluster.ec2_for(request.resource)
    for group_id in () if request.only_observes else await cluster.groups_with_rules_of(key):
        rules = await ec2.rules(group_id)
        own_rules = set(request.own_among(rules))
        released = (
            live._replace(owner=None, managed=False) if live in own_rules else live
            for live in rules
        )
        ec2.set_rules(group_id, released)
    cluster.objects.remove(key)


def successor_of(removed: ResourceWithRules, files: Bundle, base: Bundle) -> Key | None:
    """Guess which new SecurityGroup is the `removed` one renamed, so that `plan` can say so.

    It is the only new one with the same name in EC2, or else the only one with the same rules.
    """
    old = removed.declared
    new = [
        resource
        for resource in files.with_rules
        if resource.key not in base.objects and not resource.declared.adopt
        if resource.key.kind == removed.key.kind == KIND
    ]
    same_name = [resource for resource in new if old.name and resource.declared.name == old.name]
    alike = same_name or [resource for resource in new if resource.declared.rules == old.rules]
    return alike[0].key if len(alike) == 1 else None


def _lifecycle_blockers(request: Request, status: Status) -> Iterator[Blocker]:
    """Yield what stops a deletion before EC2 is read: protection, a pause, or a refusal."""
    if request.resource.lifecycle.protected:
        yield Blocker("protection", None, "it has deletionProtection: set that to false first")
    if not request.resource.has_finalizer:  # so nothing waits
        return
    try:
        may_clean_up(request, status)
    except ProblemError as error:
        if request.is_paused:
            yield Blocker("pause", None, "it is paused: resume it first")
        else:
            yield Blocker("refusal", None, error.problem.message)


def _dependency_blockers(cluster: Cluster, plan: DeletionPlan) -> Iterator[Blocker]:
    """Yield what makes EC2 refuse a group's deletion: interfaces, VPCs and referring rules.

    If a referring group's object is not in the files, the message says that it may not block.
    """
    for interface in sorted(plan.interfaces):
        yield Blocker("interface", interface.id, f"{interface} uses it")
    for vpc_id in sorted(plan.associated_vpcs or ()):
        yield Blocker("association", vpc_id, f"it is associated with {vpc_id}")
    for group in plan.lasting_referrers:
        is_ours = group.owner and group.owner.cluster == cluster.views.settings.cluster_name
        caveat = ""
        if group.owner and is_ours and not cluster.objects.sees(group.owner.key):
            caveat = f", unless {group.owner.key}, which is not in the files, refers to the object"
        yield Blocker(
            "rule", group.id, f'a rule in {group.id} ("{group.name}") refers to it{caveat}'
        )
