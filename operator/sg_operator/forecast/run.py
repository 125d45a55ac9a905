"""The steps of a forecast, in the order that shows the worse outcome of any race.

Deletions come first, so a group that is both pruned and adopted is shown as lost. Then every object
gets its group, so that references resolve as they will in the end. Rules come last.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from more_itertools import map_reduce

from sg_operator.analysis.exposure import exposures
from sg_operator.analysis.firewall import NOT_YET_MADE, Applied, peers_of
from sg_operator.analysis.quota import overruns
from sg_operator.ec2.cloud import Cloud
from sg_operator.forecast import notes
from sg_operator.forecast.cluster import Cluster
from sg_operator.forecast.deletions import (
    carry_out,
    no_longer_blocked,
    plan_deletion,
    retain_rules,
    successor_of,
)
from sg_operator.forecast.ec2 import NEW_RULE, ForecastCloud, ReadFailedError
from sg_operator.forecast.groups import acquire_groups, attach_rule_sets
from sg_operator.forecast.objects import Bundle
from sg_operator.forecast.report import Deletion, Forecast, PlannedGroup
from sg_operator.forecast.rules import RuleForecast
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CLASS_KIND, KIND, SET_KIND
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveRule, expiry_tag_for
from sg_operator.model.rule import SELF, Peer, PeerKind, Rule


async def forecast(
    files: Bundle, base: Bundle, settings: Settings, cloud: Cloud, quota: int, now: datetime
) -> Forecast:
    """What the operator would do if `files` took the place of `base`. Raises AwsError."""
    aws = ForecastCloud(cloud, settings.cluster_name, await cloud.ec2().account())
    unblocked: set[Key] = set()
    try:
        while True:
            cluster = await Cluster.at_the_change(files, base, settings, aws, now)
            result = await _forecast(cluster, files, base, unblocked, quota)
            if not (freed := await no_longer_blocked(cluster, result.deletions)):
                return replace(result, removal_budget=settings.removal_budget)
            # The change itself removes what blocks these, so start again and delete them first.
            unblocked |= freed
            aws.forget_changes()
    except ReadFailedError as failure:
        raise failure.args[0] from None


async def _forecast(
    cluster: Cluster, files: Bundle, base: Bundle, unblocked: Collection[Key], quota: int
) -> Forecast:
    """Run the steps once. `unblocked` has the deletions that no referring rule will stop."""
    removed = base.objects.keys() - files.objects.keys()
    pruned = [resource.key for resource in base.with_rules if resource.key in removed]
    deletions = await _prune(cluster, pruned, unblocked)
    for deletion in deletions:
        deletion.renamed_to = successor_of(deletion.request.resource, files, base)
    going = (d for d in deletions if d.action == "delete" and not d.blockers)
    leaving = dict.fromkeys(deletion.key for deletion in going if deletion.key.kind != KIND)

    # An object whose deletion is blocked is still enforced.
    staying = [*(r.key for r in files.with_rules), *(d.key for d in deletions if d.blockers)]
    choices = await acquire_groups(cluster, [key for key in staying if key.kind == KIND])
    choices |= await attach_rule_sets(cluster, [key for key in staying if key.kind != KIND])
    rules = RuleForecast(cluster, choices, quota)
    await rules.run(leaving)

    for deletion in deletions:
        deletion.leaves = rules.plans_of(deletion.key) if deletion.key in leaving else ()
    plans = filter(None, map(rules.plans_of, choices))
    groups = [
        PlannedGroup(plan, exposures(plan), overruns(plan, rules.lists, quota), rules.lists, former)
        for plan, *former in plans
    ]
    everyone = [*cluster.objects.stand_ins, *cluster.objects.store]
    return Forecast(
        notes=await _notes(cluster, choices, groups, removed),
        groups=[group for group in groups if group.key in files.objects or group.action != "none"],
        account=", ".join(dict.fromkeys([await place.account() for place in cluster.places])),
        region=", ".join(dict.fromkeys(place.region for place in cluster.places)),
        objects={resource.status.id: resource.key for resource in everyone if resource.status.id},
        unseen={resource.key for resource in cluster.objects.stand_ins},
        deletions=deletions,
        removed=sorted(key for key in removed if key.kind in (SET_KIND, CLASS_KIND)),
        interfaces=await _count_interfaces(cluster, groups, deletions),
        applied=await _applied(cluster, groups, deletions),
    )


async def _prune(
    cluster: Cluster, keys: Sequence[Key], unblocked: Collection[Key]
) -> list[Deletion]:
    """Carry out every deletion that needs no plan of rules.

    Rule sets that retain their rules go first, since one may be all that blocks a group's deletion.
    """
    of_rule_sets = [await plan_deletion(cluster, key) for key in keys if key.kind != KIND]
    retaining = (d.request for d in of_rule_sets if d.action == "retain" and not d.blockers)
    await asyncio.gather(*(retain_rules(cluster, request) for request in retaining))
    of_groups = await asyncio.gather(
        *(plan_deletion(cluster, key, key in unblocked) for key in keys if key.kind == KIND)
    )
    for deletion in of_groups:
        if not deletion.blockers:
            carry_out(cluster, deletion)
    return [*of_groups, *of_rule_sets]


async def _notes(
    cluster: Cluster,
    choices: Mapping[Key, Choice],
    groups: Sequence[PlannedGroup],
    removed: set[Key],
) -> list[tuple[Key, notes.Note]]:
    found: list[tuple[Key, notes.Note]] = []
    for key, choice in choices.items():
        found += ((key, note) for note in await notes.assumptions(cluster, key, choice))
        found += ((key, note) for note in notes.refusals(cluster, key, choice))
    stand_ins = sorted(resource.key for resource in cluster.objects.stand_ins)
    unseen = map_reduce(stand_ins, lambda key: key.namespace)
    for group in groups:
        if group.plan.action is not Action.EXPIRE:
            of_rules = *notes.of_rules(group, removed), *notes.unchecked_selectors(group, unseen)
            found += ((group.key, note) for note in of_rules)
    return found


async def _count_interfaces(
    cluster: Cluster, groups: Sequence[PlannedGroup], deletions: Sequence[Deletion]
) -> dict[str, int | None]:
    """How many interfaces each group has that loses traffic. None if that may not be read."""
    plans = [plan for group in groups for plan in (group.plan, *group.former)]
    plans += (plan for deletion in deletions for plan in deletion.leaves)
    losers = {
        group.id: plan.snapshot.request
        for plan in plans
        if (group := plan.snapshot.choice.group) and plan.losses
    }
    losers |= {d.group.id: d.request for d in deletions if d.group and d.action == "delete"}

    async def count(group_id: str) -> int | None:
        ec2 = cluster.ec2_for(losers[group_id].resource)
        interfaces = await ec2.interfaces_using(group_id)
        return len(interfaces) if ec2.may_read_interfaces else None

    return dict(zip(losers, await asyncio.gather(*map(count, losers)), strict=True))


async def _applied(
    cluster: Cluster, groups: Sequence[PlannedGroup], deletions: Sequence[Deletion]
) -> dict[str, Applied | None]:
    """Each group of the default account and region that the objects concern, as it ends up."""
    home = cluster.views.ec2(None, None)
    plans = [plan for group in groups for plan in (group.plan, *group.former)]
    plans += (plan for deletion in deletions for plan in deletion.leaves)
    requests = {d.group.id: d.request for d in deletions if d.group}
    waiting: dict[str, dict[Rule, LiveRule]] = defaultdict(dict)  # for room, by the group's ID
    for plan in plans:
        request, group = plan.snapshot.request, plan.snapshot.choice.group
        if group or not request.only_observes:
            group_id = group.id if group else str(request.resource.key)
            waiting[group_id] |= {live.rule: live for live in _without_room(plan, group_id)}
            if not (request.rule_owner and group_id in requests):
                requests[group_id] = request
    applied: dict[str, Applied | None] = {}
    for group_id, request in requests.items():
        if cluster.ec2_for(request.resource) is not home:
            continue
        applied[group_id] = None
        if group := await home.group(group_id):
            rules = [
                live._replace(id=NOT_YET_MADE)
                if live.id.startswith((NEW_RULE, SELF.value))
                else live
                for live in await home.rules(group_id)
            ]
            present = {live.rule for live in rules}
            without_room = [live for rule, live in waiting[group_id].items() if rule not in present]
            rules += without_room
            group = replace(group, referenced_groups=frozenset(peers_of(rules, PeerKind.GROUP)))
            key = request.resource.key
            has_object = key.kind == KIND and cluster.objects.group(key)
            applied[group_id] = Applied(
                group, rules, str(key) if has_object else None, frozenset(without_room)
            )
    return applied


def _without_room(plan: GroupPlan, group_id: str) -> Iterator[LiveRule]:
    """The additions that the operator goes on trying, as they would be once EC2 took them."""
    request, itself = plan.snapshot.request, Peer(PeerKind.GROUP, group_id)
    for refused in () if request.only_observes else plan.without_room:
        rule = refused.rule._replace(peer=itself) if refused.rule.peer == SELF else refused.rule
        end = expiry_tag_for(refused.expires_at)
        yield LiveRule(NOT_YET_MADE, rule, managed=True, owner=request.rule_owner, expiry_tag=end)
