"""Create a group so that no failure can make a second one, or leave the first forgotten."""

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import Problem, ProblemError, Reason, lagging
from sg_operator.model.declared import Declared
from sg_operator.model.group.identity import DEFAULT_DESCRIPTION, default_name, name_taken
from sg_operator.model.group.status import without_previewed_group
from sg_operator.model.group.tags import tags_at_creation, wanted_tags
from sg_operator.model.live import LiveGroup
from sg_operator.model.stored.status import Intent
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.clock import monotonic
from sg_operator.reconcile.group.locate import attach, recorded_group
from sg_operator.reconcile.group.permission import join_class, refuse
from sg_operator.reconcile.group.vpc import vpc_for_new_group


async def create(attempt: Attempt, declared: Declared) -> LiveGroup:
    earlier = attempt.status.intent
    name, vpc_id = await new_identity(attempt, declared)
    if earlier and (earlier.name, earlier.vpc_id, earlier.group_id) != (name, vpc_id, None):
        raise ProblemError(intent_in_doubt(earlier))

    # Rechecking a known conflict takes one read, and no write anywhere.
    ready = attempt.status.ready
    conflicted = ready is not None and ready.reason == Reason.OWNERSHIP_CONFLICT
    if conflicted and (group := await _namesake(attempt, name, vpc_id)):
        return group

    try:
        group_id = await _send(attempt, declared, name, vpc_id)
    except AwsError as error:
        if error.fault is not Fault.IN_DOUBT and earlier is None:
            attempt.status = attempt.status.but(intent=None)
        if error.fault is not Fault.DUPLICATE:
            raise
        if group := await _namesake(attempt, name, vpc_id):
            return group
        message = f'EC2 has a group named "{name}" in {vpc_id}, but does not show it yet.'
        raise ProblemError(lagging(message)) from error

    if lost := attempt.memory.lost_group:
        message = f"{lost} is no longer in EC2, so it was created again as {group_id}."
        attempt.events.append(Event("Recreated", message, warning=True))
        attempt.memory.lost_group = None
    attempt.events.append(Event("Created", f'Created {group_id} ("{name}") in {vpc_id}.'))
    if group := await recorded_group(attempt, group_id):
        return group
    raise ProblemError(lagging(f"{group_id} was deleted as soon as it was created."))


async def new_identity(attempt: Attempt, declared: Declared) -> tuple[str, str]:
    """The name and VPC of a group that this object does not have yet."""
    recorded = attempt.status.intent or without_previewed_group(attempt.status)
    name = declared.name or recorded.name or default_name(attempt.owner)
    vpc_id = await vpc_for_new_group(attempt, declared, recorded.vpc_id)
    refuse(attempt.permit.in_vpc(vpc_id).ban)
    return name, vpc_id


async def check_name_is_free(attempt: Attempt, name: str, vpc_id: str) -> None:
    if group := await _namesake(attempt, name, vpc_id):
        raise ProblemError(lagging(f"Found {group.id}."))


def intent_in_doubt(intent: Intent) -> Problem:
    verb = "adopt" if intent.group_id else "create"
    return Problem(
        Reason.PROGRESSING,
        f'An earlier request to {verb} "{intent.name}" in {intent.vpc_id} may have succeeded.'
        " Waiting for that group to show, or for --consistency-window to pass.",
    )


async def _send(attempt: Attempt, declared: Declared, name: str, vpc_id: str) -> str:
    context, ec2 = attempt.context, attempt.ec2
    account = await ec2.current_account()
    tags = wanted_tags(declared, context.settings)
    description = declared.description or attempt.status.description or DEFAULT_DESCRIPTION

    join_class(attempt)
    await attempt.ensure_finalizer()
    earlier = attempt.status.intent
    intent = earlier or Intent(
        account=account, region=ec2.region, vpc_id=vpc_id, name=name, time=context.clock.stamp()
    )
    # An earlier create that is still in doubt may have set tags that the spec has since dropped.
    keys = {*tags, *((attempt.status.managed_tag_keys or ()) if earlier else ())}
    attempt.status = attempt.status.but(intent=intent, managed_tag_keys=sorted(keys) or None)
    attempt.show_progress("Creating the group.")
    await attempt.save_if_unedited()

    try:
        group_id = await ec2.write.create_group(
            name, description, vpc_id, tags_at_creation(tags, name, attempt.owner)
        )
    except AwsError as error:
        if error.fault is Fault.IN_DOUBT:
            attempt.memory.intent_in_doubt_at = monotonic()
        raise
    attempt.memory.intent_in_doubt_at = monotonic()  # until the ID is safely stored
    context.journals.of(group_id).created()
    attempt.status = attempt.status.but(
        id=group_id,
        owner_id=account,
        region=ec2.region,
        owned=True,
        owned_since=context.clock.stamp(),
        intent=None,
    )
    await attempt.save()
    return group_id


async def _namesake(attempt: Attempt, name: str, vpc_id: str) -> LiveGroup | None:
    """The group of that name if it is this object's, None if there is none, else a conflict."""
    group = await attempt.ec2.find.group_named(name, vpc_id)
    if group is None or (journal := attempt.context.journals.of(group.id)).absent:
        return None
    group = journal.group(group)
    if group.owner != attempt.owner:
        if attempt.resource.handling.adopts:
            raise ProblemError(lagging(f"{group.id} has that name, and is adopted next."))
        raise ProblemError(name_taken(group))
    await attach(attempt, group)
    return group
