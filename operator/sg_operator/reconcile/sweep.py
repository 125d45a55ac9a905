"""Read all of the cluster's groups in pages, and tell which objects need a reconcile."""

from collections.abc import Mapping, Sequence

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.key import Key
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.observed import with_identity, with_rules
from sg_operator.model.plan import plan_rules
from sg_operator.model.resource import Resource
from sg_operator.model.tags import plan_tags, wanted_tags
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.peers import Peers


async def sweep(context: Context, ec2: Ec2, resources: Sequence[Resource]) -> list[Key]:
    """It writes nothing: by the time it ends, its reads are too old to act on."""
    groups = {g.id: g for g in await ec2.read.groups_of_cluster(context.settings.cluster_name)}
    recorded = (each.status.id for each in resources)
    rules = await ec2.read.rules_by_group(each for each in recorded if each and each in groups)

    due = []
    for resource in resources:
        current = context.store.get(resource.key)
        if current is None or (current is not resource and current.is_ready):
            continue  # reconciled during the reads
        context.memory(current).swept = True
        read = rules.get(resource.status.id or "")
        matches = read is not None and _matches(context, resource, read, groups)
        if not (matches and current.is_ready and current.has_finalizer) or current.deleting:
            due.append(resource.key)
    return due


def _matches(
    context: Context, resource: Resource, read: Sequence[LiveRule], groups: Mapping[str, LiveGroup]
) -> bool:
    """True if neither EC2 nor status needs a write."""
    declared, status = resource.declared, resource.status
    if declared is None or status.id is None:
        return False
    journal = context.journals.of(status.id)
    group, rules = journal.group(groups[status.id]), journal.rules(read)
    if group.owner != context.owner(resource):
        return False
    desired = Peers(context, resource, declared, group).from_memory(rules, groups)
    tags, tag_keys = wanted_tags(declared, context.settings), status.managed_tag_keys or []
    rule_plan = plan_rules(desired.rules, rules)
    tag_plan = plan_tags(tags, group.tags, tag_keys, group.name)

    # A change that a sweep sees in EC2 itself, and not just in the journal, has not come back.
    if times_changed := context.memory(resource).times_changed:
        missing = (
            plan_rules(desired.rules, read).changes()
            + plan_tags(tags, groups[group.id].tags, tag_keys, group.name).changes()
        )
        for change in times_changed.keys() - missing:
            del times_changed[change]

    if rule_plan or tag_plan or desired.unresolved or sorted(tags) != tag_keys:
        return False
    wanted = {each.rule for each in desired.rules}
    return with_rules(with_identity(status, group), rules, wanted, resource.size) == status
