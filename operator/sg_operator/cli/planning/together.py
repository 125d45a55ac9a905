"""Plan the objects that have rules in one group, each knowing what the others need."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from sg_operator.cli.files.directory import FileDirectory
from sg_operator.cli.files.manifests import Manifests
from sg_operator.cli.remote.account import Account
from sg_operator.ec2.lookups import hosts_by_rule_set
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import RULE_SET_KIND
from sg_operator.model.group.choose import Choice
from sg_operator.model.group.claims import claim_of, withheld_consent
from sg_operator.model.group.plan import GroupPlan, plan_group
from sg_operator.model.group.request import Request
from sg_operator.model.group.snapshot import Claim, Peers, Snapshot
from sg_operator.model.group.target import left_behind, on_former_target
from sg_operator.model.stored.provenance import Provenance
from sg_operator.model.stored.status import Status


def plan_together(files: Manifests, snapshots: Sequence[Snapshot]) -> list[GroupPlan]:
    by_group = map_reduce(snapshots, _group_id)
    claims = {
        group_id: {each.request.resource.key: _claim(each, group_id) for each in parties}
        for group_id, parties in by_group.items()
        if group_id and len(parties) > 1
    }
    plans = []
    for each in snapshots:
        known = claims.get(_group_id(each), {})
        others = [claim for key, claim in known.items() if key != each.request.resource.key]
        plans.append(plan_group(replace(each, claims=[*others, *_unseen_claims(files, each)])))
    return plans


async def plan_former_targets(
    account: Account, plans: Sequence[GroupPlan]
) -> dict[Key, list[GroupPlan]]:
    """What rule sets would take back from the groups that they no longer target."""
    by_owner = {owner: each for each in plans if (owner := each.snapshot.request.rule_owner)}
    if not by_owner:
        return {}
    hosts = hosts_by_rule_set(await account.read.rules_of_rule_sets(next(iter(by_owner)).cluster))
    moves = [
        (plan, group_id)
        for owner, plan in by_owner.items()
        for group_id in hosts.get(owner, ())
        if group_id != _group_id(plan.snapshot) and account.pruned.get(group_id, True)
    ]
    groups = await account.read.groups_by_id(sorted({group_id for _, group_id in moves}))
    rules = await account.read.rules_by_group(groups)
    staying = map_reduce((each.snapshot for each in plans), _group_id)
    former = (
        replace(
            plan.snapshot,
            choice=on_former_target(plan.snapshot.choice.status, groups[group_id]),
            rules=rules[group_id],
            claims=[_claim(each, group_id) for each in staying.get(group_id, ())],
            leaving=left_behind(plan, is_forecast=True),
        )
        for plan, group_id in moves
        if group_id in groups
    )
    return map_reduce(former, lambda each: each.request.resource.key, plan_group)


def plan_of_deleted(request: Request) -> GroupPlan:
    """A rule set that is deleted has no target, so every group with its rules is a former one."""
    peers = Peers(FileDirectory({}))
    return plan_group(Snapshot(request, Choice.refusal(Status()), peers, request.now))


def _group_id(snapshot: Snapshot) -> str:
    return snapshot.choice.group.id if snapshot.choice.group else ""


def _claim(snapshot: Snapshot, group_id: str) -> Claim:
    """What a manifest will need is in its spec: once applied, it has let go of the rest."""
    request = snapshot.request
    status = request.resource.status
    if not request.only_observes:
        status = snapshot.choice.status.but(
            id=group_id, owned=True, rules=[], provenance=Provenance()
        )
    applied = replace(request, resource=replace(request.resource, status=status))
    return claim_of(replace(snapshot, request=applied), group_id)._replace(can_inherit=True)


def _unseen_claims(files: Manifests, snapshot: Snapshot) -> Iterator[Claim]:
    """A rule set that is not in the files is taken to exist, and to declare what it has made."""
    request = snapshot.request
    owner = None if request.rule_owner else request.resource
    made = map_reduce(snapshot.rules, lambda each: each.owner, lambda each: each.rule)
    for maker in filter(None, made):
        is_unseen = maker.rule_set_key not in files.objects[RULE_SET_KIND]
        is_accepted = not withheld_consent(owner, maker.namespace)
        if maker.cluster == request.owner.cluster and is_unseen and is_accepted:
            yield Claim(maker, dict.fromkeys(made[maker]), can_inherit=True)
