"""Read all of the cluster's groups in pages, and tell which objects need a reconcile."""

from collections.abc import Sequence

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.desired import desired_rules
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.observed import with_identity, with_rules
from sg_operator.model.plan import plan_rules
from sg_operator.model.resource import Key, Resource
from sg_operator.model.tags import plan_tags, wanted_tags
from sg_operator.reconcile.context import Context


async def sweep(context: Context, ec2: Ec2, resources: Sequence[Resource]) -> list[Key]:
    """It writes nothing: by the time it ends, its reads are too old to act on."""
    groups = {g.id: g for g in await ec2.read.groups_of_cluster(context.settings.cluster_name)}
    recorded = (each.status.id for each in resources)
    rules = await ec2.read.rules_by_group(each for each in recorded if each and each in groups)

    due = []
    for resource in resources:
        if context.store.get(resource.key) is not resource and resource.is_ready:
            continue  # changed during the reads, so it has had or will have its own reconcile
        group = groups.get(resource.status.id or "")
        clean = group is not None and _matches(context, resource, group, rules[group.id])
        memory = context.memory(resource)
        memory.swept = True
        if clean:
            memory.times_changed.clear()
        if not (clean and resource.is_ready and resource.has_finalizer):
            due.append(resource.key)
    return due


def _matches(
    context: Context, resource: Resource, group: LiveGroup, read: Sequence[LiveRule]
) -> bool:
    """True if neither EC2 nor status needs a write."""
    declared, status = resource.declared, resource.status
    journal = context.journals.of(group.id)
    group, rules = journal.group(group), journal.rules(read)
    if declared is None or group.owner != context.owner(resource):
        return False
    tags = wanted_tags(declared, context.settings)
    desired = desired_rules(declared.rules, group.id)
    wanted = {each.rule for each in desired}
    return (
        not plan_rules(desired, rules)
        and not plan_tags(tags, group.tags, status.managed_tag_keys or (), group.name)
        and sorted(tags) == (status.managed_tag_keys or [])
        and with_rules(with_identity(status, group), rules, wanted, resource.size) == status
    )
