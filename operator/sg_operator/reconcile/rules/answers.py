"""Look up the sets, blocks, lists and tagged groups that an object's rules name."""

import asyncio
from collections.abc import Set
from contextlib import suppress

from sg_operator.ec2.errors import AwsError
from sg_operator.kube.client import KubeError
from sg_operator.kube.objects import ObjectGoneError
from sg_operator.model import lookup
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import GROUP, SET_PLURAL
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.lookup import Answer, Answers, Failure, Lookup
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.scope import Scope


async def read_answers(scope: Scope, lookups: Set[Lookup], vpc_id: str, account: str) -> Answers:
    """They are asked together, so that they share calls."""
    if not lookups:
        return {}
    answers = await asyncio.gather(*(_answer(scope, each, vpc_id, account) for each in lookups))
    return dict(zip(lookups, answers, strict=True))


def unreadable(error: AwsError) -> Failure:
    return Failure(error.problem().message.rstrip("."), is_unread=True)


async def confirm_sets(scope: Scope, plan: GroupPlan) -> None:
    """Raises KubeError if a removal rests on an outdated copy of a set or of its user.

    Each kind has a watch of its own. When a range moves between a spec and a set, the edit that
    drops it can therefore arrive before the edit that added it.
    """
    context, resource = scope.context, scope.request.resource
    sets = resource.declared.address_sets(scope.key)
    if not (
        sets and any(plan.was_declared(e) and not plan.has_expired(e) for e in plan.removals())
    ):
        return
    for each in filter(None, map(context.store.address_sets.get, sorted(sets))):
        with suppress(ObjectGoneError):
            await context.objects.reload(each)
    changed = any(
        answer != _of_set(context, each.key(scope.key))
        for each, answer in plan.snapshot.peers.answers.items()
        if isinstance(each, lookup.AddressSetRef)
    )
    if changed or (await context.objects.reload(resource)).was_edited_since(resource):
        raise KubeError.outdated()


async def _answer(scope: Scope, asked: Lookup, vpc_id: str, account: str) -> Answer:
    try:
        match asked:
            case lookup.AddressSetRef():
                return _of_set(scope.context, asked.key(scope.key))
            case lookup.VpcBlocks():
                return asked.among(await scope.find.vpcs(), vpc_id)
            case lookup.PrefixListName(name):
                return asked.among(await scope.find.prefix_lists_named(name), account)
            case lookup.GroupTags():
                groups = await scope.find.groups_tagged(asked, vpc_id)
                return asked.among({each.id: each.tags for each in groups})
    except AwsError as error:
        return unreadable(error)


def _of_set(context: Context, key: Key) -> Answer:
    sets = context.store.address_sets
    if found := sets.get(key):
        return found.answer
    if not context.settings.watches(key.namespace):
        return Failure(f"the operator does not watch {key.namespace}; add it to --namespace")
    if not sets.is_installed:
        return Failure(f"the CRD {SET_PLURAL}.{GROUP} is not installed; apply crds/")
    if not sets.is_listed(key.namespace):
        return Failure(f"the operator may not list {SET_PLURAL}; grant that, as the chart does")
    return Failure("there is no such set; create it or correct the reference")
