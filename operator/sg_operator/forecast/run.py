"""The steps of a forecast, in the order that shows the worse outcome of any race.

Deletions come first, so a group that is both pruned and adopted is shown as lost. Then every object
gets its group, so that references resolve as they will in the end. Rules come last.
For the brake it is worse if groups are deleted last, so its cuts are counted in that order too.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from more_itertools import flatten, map_reduce

from sg_operator.analysis.firewall import NOT_YET_MADE, Applied, Doubt, peers_of
from sg_operator.analysis.quota import overruns
from sg_operator.ec2.cloud import Cloud
from sg_operator.forecast import notes
from sg_operator.forecast.cluster import Cluster, may_have_changed
from sg_operator.forecast.deletions import (
    apply_deletion,
    no_longer_blocked,
    plan_deletion,
    retain_rules,
    successor_of,
)
from sg_operator.forecast.ec2 import NEW_RULE, ForecastCloud, ReadFailedError
from sg_operator.forecast.ends import end_changes
from sg_operator.forecast.exposure import with_exposures
from sg_operator.forecast.groups import acquire_groups, attach_rule_sets
from sg_operator.forecast.names import read_peer_names
from sg_operator.forecast.objects import Bundle
from sg_operator.forecast.peering import with_crossings
from sg_operator.forecast.report import Deletion, Forecast, Place, PlannedGroup, group_id_of
from sg_operator.forecast.rules import RuleForecast
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CLASS_KIND, KIND, SET_KIND
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule, expiry_tag_for
from sg_operator.model.plan import Plan
from sg_operator.model.rule import SELF, Peer, PeerKind, Rule


async def forecast(
    files: Bundle,
    base: Bundle,
    settings: Settings,
    cloud: Cloud,
    quota: int,
    now: datetime,
    *,
    with_applied: bool,
) -> Forecast:
    """Work out what the operator would do if `files` took the place of `base`.

    Nothing is written. `quota` is the account's quota of rules. Raises AwsError if a read fails.
    Without `with_applied`, the result's `applied` is left empty.
    """
    aws = ForecastCloud(cloud, settings, await cloud.ec2().account())
    unblocked: set[Key] = set()
    moved: list[PlannedGroup] = []
    try:
        while True:
            cluster = await Cluster.after_apply(files, base, settings, aws, now)
            result = await _run_steps(
                cluster, files, base, unblocked, quota, with_applied=with_applied
            )
            if not (freed := await no_longer_blocked(cluster, result.deletions)):
                break
            # The change itself removes what blocks these, so start again and delete them first.
            unblocked |= freed
            moved += _moved_into(result, freed)
            aws.forget_changes()
        result = replace(result, groups=[*result.groups, *moved])
        if any(deletion.deletes_group for deletion in result.deletions):
            # The brake delays a deletion, and meanwhile counts the cuts that it would make idle.
            aws.forget_changes()
            cluster = await Cluster.after_apply(files, base, settings, aws, now)
            slow = await _run_steps(cluster, files, base, unblocked, quota, delays_deletions=True)
            result = replace(result, cuts_if_deleted_last=slow.cut_count)
        return replace(result, removal_budget=settings.removal_budget)
    except ReadFailedError as failure:
        raise failure.args[0] from None


def _moved_into(result: Forecast, doomed: Collection[Key]) -> Iterator[PlannedGroup]:
    """The rule sets that move to a group just before it is deleted, and so only lose rules."""
    for planned in result.groups:
        group = planned.choice.group
        if planned.former and group and group.owner and group.owner.key in doomed:
            yield planned._replace(
                plan=replace(planned.plan, rules=Plan()), exposures=(), unexamined=()
            )


async def _run_steps(
    cluster: Cluster,
    files: Bundle,
    base: Bundle,
    unblocked: Collection[Key],
    quota: int,
    *,
    delays_deletions: bool = False,
    with_applied: bool = False,
) -> Forecast:
    """Simulate the change once: prune, give each object its group, plan the rules, and report.

    `unblocked` has the deletions that no referring rule will stop. With `delays_deletions`, no
    group is deleted yet.
    """
    removed = base.objects.keys() - files.objects.keys()
    pruned = [resource.key for resource in base.with_rules if resource.key in removed]
    rules = RuleForecast(cluster, quota)
    deletions = await _prune(cluster, rules, pruned, unblocked, delays_deletions)
    for deletion in deletions:
        deletion.renamed_to = successor_of(deletion.request.resource, files, base)
    proceeding = (
        deletion for deletion in deletions if deletion.action == "delete" and not deletion.blockers
    )
    leaving = dict.fromkeys(deletion.key for deletion in proceeding if deletion.key.kind != KIND)

    # An object whose deletion is blocked or delayed is still enforced, but it acquires no group.
    blocked = (deletion for deletion in deletions if deletion.blockers or deletion.is_delayed)
    staying = [
        *(resource.key for resource in files.with_rules),
        *(
            deletion.key
            for deletion in blocked
            if deletion.group or deletion.key.kind != KIND or not deletion.request.resource.deleting
        ),
    ]
    choices = await acquire_groups(cluster, [key for key in staying if key.kind == KIND])
    choices |= await attach_rule_sets(cluster, [key for key in staying if key.kind != KIND])
    await rules.run(choices, leaving)

    for deletion in deletions:
        deletion.leaves = () if deletion.key in choices else rules.plans_of(deletion.key)
    unchanged = {
        key for key in base.objects if key in choices and not may_have_changed(key, files, base)
    }
    groups = _planned_groups(cluster, rules, [*choices], deletions, unchanged, quota)
    groups = await asyncio.gather(
        *(with_crossings(cluster, group, rules.removed_ids) for group in groups)
    )
    groups = await asyncio.gather(*(with_exposures(cluster, group) for group in groups))
    all_objects = [*cluster.objects.stand_ins, *cluster.objects.store]
    return Forecast(
        notes=[
            *await _collect_notes(cluster, choices, groups, removed),
            *((key, notes.UNSETTLED) for key in sorted(rules.unsettled)),
        ],
        groups=[group for group in groups if group.key in files.objects or group.action != "none"],
        account=", ".join(dict.fromkeys([await place.account() for place in cluster.places])),
        region=", ".join(dict.fromkeys(place.region for place in cluster.places)),
        objects={
            **{
                deletion.group.id: deletion.key
                for deletion in deletions
                if deletion.deletes_group and deletion.group
            },
            **{resource.status.id: resource.key for resource in all_objects if resource.status.id},
        },
        peer_names=await read_peer_names(cluster, groups, deletions),
        unseen={resource.key for resource in cluster.objects.stand_ins},
        deletions=deletions,
        removed=sorted(key for key in removed if key.kind in (SET_KIND, CLASS_KIND)),
        interfaces=await _count_interfaces(cluster, groups, deletions),
        applied=await _final_groups(cluster, groups, deletions) if with_applied else {},
    )


async def _prune(
    cluster: Cluster,
    rules: RuleForecast,
    keys: Sequence[Key],
    unblocked: Collection[Key],
    delays_deletions: bool,
) -> list[Deletion]:
    """Plan the pruned objects' deletions, and carry out all but the rule sets' removals.

    Rule sets that retain their rules go first, since one may be all that blocks a group's deletion.
    """
    rule_set_deletions = [await plan_deletion(cluster, key) for key in keys if key.kind != KIND]
    retaining = [deletion for deletion in rule_set_deletions if deletion.is_retained]
    await asyncio.gather(*(rules.expire_before_retaining(deletion.key) for deletion in retaining))
    await asyncio.gather(*(retain_rules(cluster, deletion.request) for deletion in retaining))
    group_deletions = await asyncio.gather(
        *(plan_deletion(cluster, key, key in unblocked) for key in keys if key.kind == KIND)
    )
    retaining = [
        deletion for deletion in group_deletions if deletion.is_retained and deletion.group
    ]
    await asyncio.gather(*(rules.expire_before_retaining(deletion.key) for deletion in retaining))
    for deletion in group_deletions:
        deletion.is_delayed = delays_deletions and deletion.deletes_group
        if not (deletion.blockers or deletion.is_delayed):
            apply_deletion(cluster, deletion)
    return [*group_deletions, *rule_set_deletions]


def _planned_groups(
    cluster: Cluster,
    rules: RuleForecast,
    keys: Sequence[Key],
    deletions: Sequence[Deletion],
    unchanged: Collection[Key],
    quota: int,
) -> list[PlannedGroup]:
    """Report on each object that stays and has a plan: its changes, and its room."""
    plans = {key: merged for key in keys if (merged := rules.plans_of(key))}
    leaves = (deletion.leaves for deletion in deletions)
    ends = end_changes(cluster, flatten([*plans.values(), *leaves]), unchanged)
    return [
        PlannedGroup(
            plan, overruns(plan, rules.lists, quota), rules.lists, former, ends.get(key, [])
        )
        for key, (plan, *former) in plans.items()
    ]


async def _collect_notes(
    cluster: Cluster,
    choices: Mapping[Key, Choice],
    groups: Sequence[PlannedGroup],
    removed: set[Key],
) -> list[tuple[Key, notes.Note]]:
    """Collect every error and warning of the forecast, each with the key of its object."""
    found: list[tuple[Key, notes.Note]] = []
    for key, choice in choices.items():
        found += ((key, note) for note in await notes.assumptions(cluster, key, choice))
        found += ((key, note) for note in notes.refusals(cluster, key, choice))
    stand_ins = sorted(resource.key for resource in cluster.objects.stand_ins)
    unseen = map_reduce(stand_ins, lambda key: key.namespace)
    for group in groups:
        if group.plan.action is not Action.EXPIRE:
            rule_notes = (
                *notes.plan_notes(group, removed),
                *notes.unchecked_crossings(group),
                *notes.unchecked_selectors(group, unseen),
            )
            found += ((group.key, note) for note in rule_notes)
    return found


async def _count_interfaces(
    cluster: Cluster, groups: Sequence[PlannedGroup], deletions: Sequence[Deletion]
) -> dict[str, int | None]:
    """Count the interfaces of each group that loses traffic, to show how much a change affects.

    The counts are by group ID. A count is None if IAM denies the read.
    """
    plans = [plan for group in groups for plan in (group.plan, *group.former)]
    plans += (plan for deletion in deletions for plan in deletion.leaves)
    requests = {
        group.id: plan.snapshot.request
        for plan in plans
        if (group := plan.snapshot.choice.group) and plan.losses
    }
    requests |= {
        deletion.group.id: deletion.request
        for deletion in deletions
        if deletion.group and deletion.action == "delete"
    }

    async def count(group_id: str) -> int | None:
        ec2 = cluster.ec2_for(requests[group_id].resource)
        interfaces = await ec2.interfaces_using(group_id)
        return len(interfaces) if ec2.may_read_interfaces else None

    return dict(zip(requests, await asyncio.gather(*map(count, requests)), strict=True))


async def _final_groups(
    cluster: Cluster, groups: Sequence[PlannedGroup], deletions: Sequence[Deletion]
) -> dict[Place, dict[str, Applied | None]]:
    """Describe each affected group as it ends up, by place and ID, for other commands to judge.

    A deleted group is None. Additions that wait for room under the quota are included, since the
    operator goes on trying them. So are the rules that stay if two VPCs turn out not to be
    connected.
    """
    places = {cluster.aws.ec2(None, None): Place()}
    plans = [plan for group in groups for plan in (group.plan, *group.former)]
    plans += (plan for deletion in deletions for plan in deletion.leaves)
    requests = {deletion.group.id: deletion.request for deletion in deletions if deletion.group}
    waiting_for_room: dict[str, dict[Rule, LiveRule]] = defaultdict(dict)  # by group ID
    for plan in plans:
        request, group = plan.snapshot.request, plan.snapshot.choice.group
        if group or not request.only_observes:
            group_id = group_id_of(plan)
            waiting_for_room[group_id] |= {
                live.rule: live for live in _rules_waiting_for_room(plan, group_id)
            }
            if not (request.rule_owner and group_id in requests):
                requests[group_id] = request
    crossing, held = _rules_in_doubt(groups)
    by_place: dict[Place, dict[str, Applied | None]] = defaultdict(dict)
    for group_id, request in requests.items():
        placement = cluster.objects.placement_of(request.resource)
        ec2 = cluster.ec2_for(request.resource)
        applied = by_place[places.setdefault(ec2, Place(placement.region, placement.role))]
        applied[group_id] = None
        if group := await ec2.group(group_id):
            rules = [
                live._replace(id=NOT_YET_MADE)
                if live.id.startswith((NEW_RULE, SELF.value))
                else live
                for live in await ec2.rules(group_id)
            ]
            present = {live.rule for live in rules}
            without_room = [
                live for rule, live in waiting_for_room[group_id].items() if rule not in present
            ]
            if_connected = [live for live in rules if live.rule in crossing[group_id]]
            unless_connected = [
                live for rule, live in held[group_id].items() if rule not in present
            ]
            rules += [*without_room, *unless_connected]
            doubtful = {
                Doubt.NO_ROOM: frozenset(without_room),
                Doubt.MAY_BE_REFUSED: frozenset(if_connected),
                Doubt.MAY_BE_HELD: frozenset(unless_connected),
            }
            group = replace(group, referenced_groups=frozenset(peers_of(rules, PeerKind.GROUP)))
            key = request.resource.key
            has_object = key.kind == KIND and cluster.objects.group(key)
            applied[group_id] = Applied(group, rules, str(key) if has_object else None, doubtful)
    return dict(by_place)


def _rules_in_doubt(
    groups: Sequence[PlannedGroup],
) -> tuple[dict[str, set[Rule]], dict[str, dict[Rule, LiveRule]]]:
    """The additions that need connected VPCs, and the rules that stay without them, by group ID."""
    additions: dict[str, set[Rule]] = defaultdict(set)
    held: dict[str, dict[Rule, LiveRule]] = defaultdict(dict)
    for group in groups:
        for crossing in () if group.only_observes else group.crossings:
            additions[group_id_of(group.plan)].add(crossing.addition.rule)
            for group_id, live in crossing.held:
                held[group_id][live.rule] = live
    return additions, held


def _rules_waiting_for_room(plan: GroupPlan, group_id: str) -> Iterator[LiveRule]:
    """Yield the additions that exceed the quota, as the live rules that they would become.

    The operator goes on trying them, unless the object is observed or paused.
    """
    request, own_group = plan.snapshot.request, Peer(PeerKind.GROUP, group_id)
    for refused in () if request.only_observes else plan.without_room:
        rule = refused.rule._replace(peer=own_group) if refused.rule.peer == SELF else refused.rule
        end = expiry_tag_for(refused.expires_at)
        yield LiveRule(NOT_YET_MADE, rule, managed=True, owner=request.rule_owner, expiry_tag=end)
