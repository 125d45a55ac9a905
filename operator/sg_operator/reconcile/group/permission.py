"""An object's standing with its class, checked before anything is done in that class's name."""

from sg_operator.model.base.problem import Problem, ProblemError, Reason, lagging
from sg_operator.model.group.status import without_previewed_group
from sg_operator.model.policy.permit import violation
from sg_operator.model.stored.group import Resource
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.placement import Placement, class_for_new_group, class_name_of


def refuse(ban: str | None) -> None:
    if ban:
        raise ProblemError(violation(ban))


def check_class(attempt: Attempt) -> None:
    """An object that has no group, and is refused, gets not even a read."""
    if attempt.permit.ban and not attempt.status.is_bound:
        attempt.status = without_previewed_group(attempt.status)
        refuse(attempt.permit.ban)


def class_mismatch(attempt: Attempt) -> Problem | None:
    named, status = attempt.resource.class_name, attempt.status
    if not (named and status.class_name) or named == status.class_name:
        return None
    return Problem(
        Reason.IMMUTABLE_FIELD_CHANGED,
        f"spec.className is {named}, but {status.id} is in the class"
        f" {status.class_name}. That cannot change: correct or omit the field.",
    )


def wants_another_class(attempt: Attempt) -> bool:
    """True if the attempt began in a class that the next group is not to be in."""
    wanted = class_for_new_group(attempt.resource, attempt.status)
    return attempt.context.settings.classes and attempt.status.class_name not in (None, wanted)


def join_class(attempt: Attempt) -> None:
    """Record the class in status. It must first be sure to outlast the group."""
    if (group_class := attempt.group_class) is None:
        return
    name, status = group_class.key.name, attempt.status
    if status.class_name == name and status.is_bound:
        return
    held = attempt.resource.key.namespace in group_class.held_for and not group_class.deleting
    if held or attempt.resource.deleting:
        attempt.status = status.but(class_name=name)
        return
    problem = lagging(f"Waiting for the class {name} to be marked as in use.")
    if group_class.deleting:
        problem = violation(f"the class {name} is being deleted: use another")
        attempt.memory.turned_away_by = group_class.uid
    if not status.owned:
        raise ProblemError(problem)
    attempt.problems.append(problem)  # a group from before --classes stays enforced meanwhile


def is_in_its_class(context: Context, resource: Resource, placement: Placement) -> bool:
    """True if status says of the class what a reconcile would make it say."""
    if not context.settings.classes:
        return resource.class_name is None
    joined = not resource.status.owned or resource.status.class_name == class_name_of(resource)
    return placement.group_class is not None and joined
