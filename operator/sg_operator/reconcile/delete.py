"""Delete an object's group, and only then let the object go."""

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.kube.events import Event
from sg_operator.model.live import LiveGroup
from sg_operator.model.problem import Problem, ProblemError, Reason, lagging
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.create import create_in_doubt
from sg_operator.reconcile.locate import locate


async def delete(attempt: Attempt) -> None:
    group = await locate(attempt)
    if group is None:
        if attempt.status.intent:
            raise ProblemError(create_in_doubt(attempt.status.intent))
    elif group.owner == attempt.owner:
        await _delete_group(attempt, group)
    elif group.owner is None and not attempt.context.settled(attempt.status.owned_since):
        raise ProblemError(lagging(f"EC2 does not show the tags of {group.id} yet."))
    await attempt.release()


async def _delete_group(attempt: Attempt, group: LiveGroup) -> None:
    try:
        await attempt.ec2.write.delete_group(group.id)
    except AwsError as error:
        if error.fault is Fault.NOT_FOUND:  # one miss, which is not yet absence
            raise ProblemError(lagging(f"EC2 does not find {group.id} just now.")) from error
        if error.fault is Fault.IN_USE:
            message = f"{error} Detach the group, and remove the rules that refer to it."
            raise ProblemError(Problem(Reason.DELETION_BLOCKED, message)) from error
        raise
    attempt.context.journals.of(group.id).deleted()
    attempt.events.append(Event("Deleted", f"Deleted {group.id}."))
