"""Plan a rule set that waits among others at a group, without reading all of the group's rules."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from sg_operator.model.group.plan import GroupPlan
from sg_operator.reconcile.scope import Scope


async def plan_in_turn(
    scope: Scope, group_id: str | None, read_plan: Callable[[Scope], Awaitable[GroupPlan]]
) -> GroupPlan:
    """Plan on the shared read, if EC2 confirms each rule that concerns the plan, or else afresh.

    Every rule concerns a group's own object, so it has nothing to gain from sharing.
    """
    find = scope.ec2.find
    if group_id and scope.request.rule_owner and (shared := find.with_shared_read(group_id)):
        plan = await read_plan(replace(scope, find=shared))
        if await find.confirm(group_id, plan.ids_that_matter):
            return plan
    return await read_plan(scope)
