"""Read all of the cluster's groups in pages, and queue the objects whose plan is not empty."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from sg_operator.ec2.cloud import Ec2
from sg_operator.gather.group import read_choice
from sg_operator.kube.client import KubeError
from sg_operator.kube.outputs import is_current
from sg_operator.model.base.key import Key
from sg_operator.model.group.outputs import Output, plan_outputs
from sg_operator.model.live import LiveGroup
from sg_operator.model.stored.group import GroupResource
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.kind import Swept
from sg_operator.reconcile.rule_memory import RuleMemory
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.sweeping import Pages

log = logging.getLogger(__name__)


async def sweep(
    context: Context,
    ec2: Ec2,
    memory: RuleMemory,
    resources: Sequence[GroupResource],
    enqueue: Callable[[Key], None],
) -> Swept:
    settings = context.settings
    rules_each = sum(len(each.status.rules or ()) for each in resources) / (len(resources) or 1)
    tagged = await ec2.read.groups_of_cluster(
        settings.cluster_name, settings.namespaces, rules_each
    )
    groups = {group.id: group for group in tagged}
    recorded = {each.status.id: each.status for each in resources if each.status.id}
    previewed = {group_id for group_id, status in recorded.items() if not status.owned}
    groups |= await ec2.read.groups_by_id(sorted(previewed - groups.keys()))
    pages = Pages(context, ec2, memory, groups, await memory.rules_of(groups, resources))
    outputs: list[tuple[RuleHolder, Output]] = []

    async def is_at_rest(scope: Scope) -> bool:
        resource = scope.request.resource
        # The watch tells of a change to a VPC object, so one that was in order need not be read.
        choice = await read_choice(scope, scope.status, ask_for_vpc=not resource.is_at_rest)
        if (problems := await pages.problems_at_rest(scope, choice)) is None:
            return False
        wanted = plan_outputs(scope.request, resource.status, problems)
        outputs.extend((resource, each) for each in wanted)
        return True

    await pages.check(resources, is_at_rest, enqueue)
    orphans = await ec2.read.own([group for group in tagged if _is_orphan(context, group)])
    check_outputs = partial(_check_outputs, context, outputs, enqueue)
    return Swept(frozenset(group.id for group in orphans), check_outputs if outputs else None)


async def _check_outputs(
    context: Context,
    outputs: Sequence[tuple[RuleHolder, Output]],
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
