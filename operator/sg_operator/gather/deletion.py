"""Plan the deletion of a SecurityGroup: what it does to the group, and what stands in its way."""

import asyncio

from sg_operator.gather.group import locate
from sg_operator.gather.scope import ReadScope, scope_of
from sg_operator.gather.views import Views
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.group.choose import Choice, choose_group
from sg_operator.model.group.claims import withheld_consent
from sg_operator.model.group.deletion import (
    DeletionPlan,
    Droppable,
    Parties,
    dropper_of,
    is_obstacle,
)
from sg_operator.model.group.refusals import intent_in_doubt, may_clean_up
from sg_operator.model.live import LiveGroup
from sg_operator.model.rule import Peer, PeerKind
from sg_operator.model.stored.status import Status
from sg_operator.model.stored.with_rules import ResourceWithRules

_REFERRERS_PER_TURN = 10  # then others get the event loop: a whole lane may be doing the same


async def read_last_choice(scope: ReadScope, status: Status) -> Choice | None:
    """Find a deleted object's group. None if it has none, and ProblemError if that is unknown."""
    if not may_clean_up(scope.request, status):
        return None
    status, found = await locate(scope, status)
    if found.own is None and status.intent:
        raise ProblemError(intent_in_doubt(status.intent))
    return choose_group(scope.request, status, found) if found.own else None


async def read_deletion(scope: ReadScope, group: LiveGroup) -> DeletionPlan:
    """Plan what the deletion of an object does to the group that it owns."""
    if scope.request.retains(group):
        return DeletionPlan(group, retains=True)
    find, objects, freshness = scope.find, scope.views.objects, scope.views.freshness
    plan = DeletionPlan(group, interfaces=await find.interfaces_using(group.id))
    referrers = [
        other for other in await find.groups_referring_to(group.id) if other.id != group.id
    ]
    ours = [r.id for r in referrers if objects.owner_of(r.id) or objects.rule_sets_on(r.id)]
    rules_in, was_read = await find.rules_to(Peer(PeerKind.GROUP, group.id), ours), set(ours)
    for index, referrer in enumerate(referrers, 1):
        if index % _REFERRERS_PER_TURN == 0:
            await asyncio.sleep(0)
        if referrer.id in was_read:
            # While its rules were read, the referrer or its rule set may have been deleted.
            if freshness.is_absent(referrer.id) or not (rules := rules_in(referrer.id)):
                continue
            parties = parties_in(scope.views, referrer)
            resources = [party.resource for party in parties.values()]
            plan.forms_in_doubt |= freshness.may_have_rewrites(referrer.id, resources)
            if dropper := dropper_of(parties, referrer, group, rules):
                keys = [resource.key for resource in resources]
                plan.droppable.append(Droppable(keys, dropper.resource, referrer, rules))
                continue
        if is_obstacle(referrer, group):
            plan.lasting_referrers.append(referrer)
    return plan


def parties_in(views: Views, group: LiveGroup) -> Parties:
    """The objects that have rules in a group."""
    owner = views.objects.owner_of(group.id)
    if owner and group.owner != (views.settings.cluster_name, *owner.key[:2]):
        owner = None
    rule_sets = views.objects.rule_sets_on(group.id)
    resources: list[ResourceWithRules] = [
        rule_set for rule_set in rule_sets if not withheld_consent(owner, rule_set.key.namespace)
    ]
    resources += [owner] if owner else []
    requests = (scope_of(views, resource).request for resource in resources)
    return {request.rule_owner: request for request in requests}
