"""Read all of the cluster's groups in pages, and tell which objects need a reconcile."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.group.status import with_identity, with_rules
from sg_operator.model.group.tags import plan_tags, wanted_tags
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.plan import plan_rules
from sg_operator.model.stored.conditions import with_conditions
from sg_operator.model.stored.group import Resource
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.observe import observed, tag_warnings
from sg_operator.reconcile.group.permission import is_in_its_class
from sg_operator.reconcile.group.publish import is_published
from sg_operator.reconcile.placement import place
from sg_operator.reconcile.rules.peers import Peers
from sg_operator.reconcile.warnings import as_lines, warnings_of

log = logging.getLogger(__name__)

_OBJECTS_PER_TURN = 25  # then edits and probes get the event loop


class Findings(NamedTuple):
    due: list[Key]
    orphans: set[str]


async def sweep(context: Context, ec2: Ec2, resources: Sequence[Resource]) -> Findings:
    """It writes nothing: by the time it ends, its reads are too old to act on."""
    settings = context.settings
    tagged = await ec2.read.groups_of_cluster(settings.cluster_name, settings.namespaces)
    groups = {group.id: group for group in tagged}
    recorded = {each.status.id: each.status for each in resources if each.status.id}
    previewed = {group_id for group_id, status in recorded.items() if not status.owned}
    groups |= await ec2.read.groups_by_id(sorted(previewed - groups.keys()))
    rules = await ec2.read.rules_by_group(each for each in recorded if each in groups)

    due = []
    for index, resource in enumerate(resources):
        if index % _OBJECTS_PER_TURN == 0:
            await asyncio.sleep(0)
        current = context.store.get(resource.key)
        if current is None or (current is not resource and current.is_ready):
            continue  # reconciled during the reads
        context.memory(current).swept = True
        read = rules.get(resource.status.id or "")
        try:
            at_rest = read is not None and _is_at_rest(context, ec2, resource, read, groups)
            at_rest = at_rest and await is_published(context, resource)
        except Exception:  # a bug that one object meets must not end the sweep for the others
            log.exception("checking %s failed", resource.key)
            at_rest = False
        if not at_rest:
            due.append(resource.key)
    orphans = await ec2.read.own([group for group in tagged if _is_orphan(context, group)])
    return Findings(due, {group.id for group in orphans})


def _is_orphan(context: Context, read: LiveGroup) -> bool:
    if read.owner is None or context.store.get(read.owner.key):
        return False
    if read.owner.namespace in context.store.unlisted:
        return False
    journal = context.journals.of(read.id)
    return not (journal.absent or journal.was_released_by(read.owner))


def _is_at_rest(
    context: Context,
    ec2: Ec2,
    resource: Resource,
    read: Sequence[LiveRule],
    groups: Mapping[str, LiveGroup],
) -> bool:
    """True if a reconcile would write nothing, to EC2 or to the object."""
    declared, status, handling = resource.declared, resource.status, resource.handling
    if declared is None or status.id is None or handling.errors_in(ec2.region):
        return False
    placement = place(context, resource)
    permit, declared = placement.permit, placement.permit.with_tags(declared)
    if not is_in_its_class(context, resource, placement):
        return False
    journal = context.journals.of(status.id)
    group, rules = journal.group(groups[status.id]), journal.rules(read)
    owner, observing = context.owner(resource), handling.only_observes(context.settings)
    if status.owned:
        rightful = group.owner == owner and resource.has_finalizer
    else:
        adoption = declared.adopt if observing and group.owner != owner else None
        rightful = adoption is not None and not (
            permit.adoption_ban or adoption.conflict(group.id, group.owner, owner)
        )
    if not rightful:
        return False

    warnings = list(warnings_of(context, resource))
    warnings += tag_warnings(context, declared, status, group) if observing else []
    if status.warnings != as_lines(warnings):
        return False

    desired = Peers(context, ec2, resource, declared, group, permit).from_memory(rules, groups)
    if observing:
        due, problems = observed(context, resource, status, declared, desired, group, rules)
        due = with_conditions(due, problems, resource.generation, context.clock.now())
        return due == status and not resource.deleting

    tags, tag_keys = wanted_tags(declared, context.settings), status.managed_tag_keys or []
    rule_plan = plan_rules(desired.rules, rules, declared.keep)
    tag_plan = plan_tags(tags, group.tags, tag_keys, group.name)

    # A change that a sweep sees in EC2 itself, and not just in the journal, has not come back.
    if times_changed := context.memory(resource).times_changed:
        missing = (
            plan_rules(desired.rules, read).changes()
            + plan_tags(tags, groups[group.id].tags, tag_keys, group.name).changes()
        )
        for change in times_changed.keys() - missing:
            del times_changed[change]

    if rule_plan or tag_plan or desired.problems or sorted(tags) != tag_keys:
        return False
    if resource.deleting or not resource.is_ready or status.pending_changes:
        return False
    due = with_rules(with_identity(status, group), rules, desired, rule_plan.keep, resource.size)
    return due == status and status.adoption != "Pending"
