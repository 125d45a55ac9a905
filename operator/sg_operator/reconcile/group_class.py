"""The reconcile of a SecurityGroupClass: its finalizers and its status.

Both are kept by namespace, so that shards which watch different ones never undo each other.
"""

from collections import Counter

from sg_operator.ec2.errors import AwsError
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.stored.conditions import conditions_for
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.status import ClassStatus
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.placement import class_name_of, place
from sg_operator.reconcile.warnings import as_lines, events_for


async def reconcile_class(context: Context, group_class: GroupClass) -> list[Event]:
    def watches(namespace: str) -> bool:
        return context.settings.watches(namespace) and namespace not in context.store.unlisted

    name = group_class.key.name
    # An object that the class refuses does not use it, and cannot keep it alive.
    users = Counter(
        each.key.namespace
        for each in context.store
        if class_name_of(each) == name
        and place(context, each).group_class
        and context.memory(each).turned_away_by != group_class.uid
    )
    held_for = {each for each in group_class.held_for if each in users or not watches(each)}
    if not group_class.deleting:  # Kubernetes takes no new finalizer then
        held_for |= users.keys()
    if held_for != group_class.held_for:
        group_class = await context.classes.hold_for(group_class, held_for)
    if context.store.classes.get(group_class.key) is None:
        return []

    before = group_class.status
    others = {key: count for key, count in (before.usage or {}).items() if not watches(key)}
    usage = others | users
    account, problems = await _check(context, group_class)
    status = ClassStatus(
        account=account or before.account,
        region=context.cloud.ec2(group_class.policy.region).region,
        group_count=sum(usage.values()),
        usage=usage or None,
        warnings=as_lines(group_class.warnings),
        observed_generation=group_class.generation,
        conditions=conditions_for(
            before.conditions, problems, group_class.generation, context.clock.now(), "AWS answers."
        ),
    )
    if status != before:
        await context.classes.set_status(group_class, status)
    stored = context.store.classes.get(group_class.key)
    return events_for(before.warnings, stored.status.warnings) if stored else []


async def _check(context: Context, group_class: GroupClass) -> tuple[str | None, list[Problem]]:
    policy, account, problems = group_class.policy, None, []
    if policy.invalid:
        problems.append(Problem(Reason.INVALID_SPEC, policy.invalid))
    if group_class.deleting and group_class.held_for:
        message = (
            f"It goes once no SecurityGroup in {some_of(sorted(group_class.held_for))} uses it."
        )
        problems.append(Problem(Reason.DELETION_BLOCKED, message))
    ec2 = context.cloud.of_class(policy)
    try:
        account = await ec2.account()
    except AwsError as error:
        return None, [*problems, error.problem()]
    return account, [*problems, *filter(None, [context.sweep_problems.get(ec2)])]
