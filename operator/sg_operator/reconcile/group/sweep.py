"""Read all of the cluster's groups in pages, and queue the objects whose plan is not empty."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.urgency import Urgency, urgency
from sg_operator.kube.client import KubeError
from sg_operator.kube.outputs import is_current
from sg_operator.model.base.key import Key
from sg_operator.model.group.outputs import Output, plan_outputs
from sg_operator.model.group.plan import plan_group
from sg_operator.model.group.status import derive_status
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.stored.group import GroupResource
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.read import read_choice, read_snapshot
from sg_operator.reconcile.kind import Swept
from sg_operator.reconcile.scope import Scope

log = logging.getLogger(__name__)

_OBJECTS_PER_TURN = 25  # then edits and probes get the event loop
_PATIENCE_SECONDS = 0.5  # for the lookups that the pages do not answer, so that they share calls


async def sweep(
    context: Context, ec2: Ec2, resources: Sequence[GroupResource], enqueue: Callable[[Key], None]
) -> Swept:
    """It writes nothing: its reads are too old to act on."""
    settings = context.settings
    tagged = await ec2.read.groups_of_cluster(settings.cluster_name, settings.namespaces)
    groups = {group.id: group for group in tagged}
    recorded = {each.status.id: each.status for each in resources if each.status.id}
    previewed = {group_id for group_id, status in recorded.items() if not status.owned}
    groups |= await ec2.read.groups_by_id(sorted(previewed - groups.keys()))
    rules = await ec2.read.rules_by_group(each for each in recorded if each in groups)
    find = ec2.find.knowing(groups, rules)
    outputs: list[tuple[GroupResource, Output]] = []

    async def check(resource: GroupResource) -> None:
        urgency.set(Urgency(patience=_PATIENCE_SECONDS))
        try:
            if (scope := Scope.of(context, resource)).ec2 is not ec2:
                return  # its class has just arrived, and these reads are of another account
            wanted = await _outputs_if_at_rest(replace(scope, find=find), groups, rules)
        except Exception as error:  # what one object meets must not end the sweep for the others
            if not isinstance(error, KubeError):
                log.exception("checking %s failed", resource.key)
            wanted = None
        outputs.extend((resource, each) for each in wanted or ())
        if wanted is None and context.store.get(resource.key) is resource:
            enqueue(resource.key)

    async with asyncio.TaskGroup() as checks:
        # One that changed during the reads is newer than they are, and the next sweep's to check.
        for index, resource in enumerate(resources):
            if context.store.get(resource.key) is resource:
                checks.create_task(check(resource))
            if index % _OBJECTS_PER_TURN == 0:
                await asyncio.sleep(0)
    orphans = await ec2.read.own([group for group in tagged if _is_orphan(context, group)])
    check_outputs = partial(_check_outputs, context, outputs, enqueue)
    return Swept(frozenset(group.id for group in orphans), check_outputs if outputs else None)


async def _outputs_if_at_rest(
    scope: Scope, groups: Mapping[str, LiveGroup], rules: Mapping[str, Sequence[LiveRule]]
) -> list[Output] | None:
    """None if a reconcile would write to EC2 or to the object."""
    request, recurrences = scope.request, scope.context.recurrences
    resource = request.resource
    # The watch tells of a change to a VPC object, so one that was in order need not be read.
    choice = await read_choice(scope, scope.status, ask_for_vpc=not resource.is_at_rest)
    plan = plan_group(await read_snapshot(scope, choice))
    if scope.key in recurrences and (group_id := choice.status.id or "") in rules:
        # A change that EC2 itself shows, and not just the journal, has not come back.
        unaided = replace(
            plan.snapshot, choice=replace(choice, group=groups[group_id]), rules=rules[group_id]
        )
        recurrences.forget(scope.key, but=set(plan_group(unaided).changes()))
    lacks_finalizer = choice.owns_group and not resource.has_finalizer
    if resource.deleting or lacks_finalizer or not (plan.is_empty or request.only_observes):
        return None
    problems = [*plan.problems(), *recurrences.problems(scope.key)]
    if derive_status(plan, choice.status, problems, scope.context.clock.now()) != resource.status:
        return None
    return plan_outputs(request, resource.status, problems)


async def _check_outputs(
    context: Context,
    outputs: Sequence[tuple[GroupResource, Output]],
    enqueue: Callable[[Key], None],
) -> None:
    for kind in dict.fromkeys(output.kind for _, output in outputs):
        try:
            listed = await context.outputs.listed(kind, context.settings.namespaces)
        except KubeError as error:
            if not (error.forbidden or error.not_found):
                log.warning("the %s objects were not checked: %s", kind.name, error)
                continue
            listed = {}  # each one's reconcile then reads its own
        for resource, (its_kind, name, content) in outputs:
            found = listed.get(Key(resource.key.namespace, name, kind.name))
            recorded = getattr(resource.status, kind.status_field) == name
            if its_kind is kind and not (
                content and recorded and is_current(found, resource, kind, content)
            ):
                enqueue(resource.key)


def _is_orphan(context: Context, read: LiveGroup) -> bool:
    if read.owner is None or context.store.get(read.owner.key):
        return False
    journal = context.journals.of(read.id)
    gone = journal.absent or journal.was_released_by(read.owner)
    return not gone and read.owner.namespace not in context.store.unlisted
