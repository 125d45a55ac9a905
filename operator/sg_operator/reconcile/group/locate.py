"""Find an object's group, or prove that it has none. A doubtful read proves nothing."""

from sg_operator.model.base.problem import ProblemError, lagging
from sg_operator.model.group.choose import Found
from sg_operator.model.group.observed import without_group
from sg_operator.model.group.refusals import only_one
from sg_operator.model.stored.status import Status
from sg_operator.reconcile.scope import Scope

_MISSES_FOR_ABSENCE = 2


async def locate(scope: Scope, status: Status) -> tuple[Status, Found]:
    """Find the group that status names, whoever owns it now, or else the one with our tags.

    The status comes back without a group or an intent that is proven to have come to nothing.
    """
    context, owner = scope.context, scope.request.owner
    if status.id and status.owned:
        is_new = not context.settled(status.owned_since)
        for _ in range(0 if context.journals.of(status.id).absent else _MISSES_FOR_ABSENCE):
            group = await scope.find.group(status.id)
            if group:
                return status, Found(group, is_newly_owned=is_new)
            await scope.check_account(status, afresh=not is_new)
            if is_new:
                message = f"EC2 does not show {status.id}, which is new enough for reads to lag."
                raise ProblemError(lagging(message))
        context.journals.record(status.id).absent = True
        status = without_group(status)

    if context.refused_intents.of(scope.key, status.intent):
        status = status.but(intent=None)
    intent = status.intent
    settled = (
        intent and context.settled(intent.time) and not context.journals.may_hide_group_of(owner)
    )
    for _ in range(_MISSES_FOR_ABSENCE if settled else 1):
        if group := only_one(await scope.find.groups_of(owner)):
            return status, Found(group)
        await scope.check_account(status, afresh=bool(settled or not intent))
    return status.but(intent=None) if settled else status, Found()
