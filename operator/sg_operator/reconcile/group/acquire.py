"""Create or adopt a group so that no failure makes a second one or forgets the first."""

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.kube.events import Event
from sg_operator.model.base.problem import ProblemError, lagging
from sg_operator.model.declared import Adoption
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.identity import DEFAULT_DESCRIPTION
from sg_operator.model.group.observed import with_ownership
from sg_operator.model.group.refusals import class_deleted
from sg_operator.model.live import LiveGroup
from sg_operator.model.stored.status import Intent
from sg_operator.reconcile.group.read import read_choice
from sg_operator.reconcile.outcome import Outcome
from sg_operator.reconcile.rules.snapshot import problem_of
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.status_writer import StatusWriter


async def acquire(scope: Scope, writer: StatusWriter, choice: Choice) -> tuple[Choice, Outcome]:
    """Return the choice as EC2 shows it afterwards. Tags have no lock, so a rival may have won."""
    await writer.record_choice(choice)
    group, adoption = choice.group, scope.request.declared.adopt
    events: tuple[Event, ...] = ()
    try:
        adopting = _adopt(scope, writer, adoption, group) if group and adoption else None
        events = await (adopting or _create(scope, writer, choice))
        status = writer.status
    except (ProblemError, AwsError) as error:
        # An intent stays only while some request may have taken effect.
        in_doubt = isinstance(error, AwsError) and error.fault is Fault.IN_DOUBT
        status = writer.status if in_doubt else writer.status.but(intent=choice.status.intent)
        if not (isinstance(error, AwsError) and error.fault is Fault.DUPLICATE):
            problem = (
                error.problem(f"adopt {group.id}")
                if group and isinstance(error, AwsError)
                else problem_of(error)
            )
            return Choice(Action.REFUSE, status, [problem], candidate=group), Outcome()
    after = await read_choice(scope, status, name_may_be_taken=True)
    if after.action in (Action.CREATE, Action.ADOPT):
        message = (
            f'EC2 has a group named "{choice.name}" in {choice.vpc_id}, but does not show it yet.'
        )
        after = Choice.refusal(after.status, lagging(message))
    return after, Outcome(events=events)


async def _create(scope: Scope, writer: StatusWriter, choice: Choice) -> tuple[Event, ...]:
    request, before, name, vpc_id = scope.request, choice.status, choice.name, choice.vpc_id
    account = await scope.ec2.current_account()
    # An earlier create that is still in doubt may have set tags that the spec has since dropped.
    tag_keys = {*request.tags, *((before.managed_tag_keys or ()) if before.intent else ())}
    await _record_intent(scope, writer, tag_keys, account=account, vpc_id=vpc_id, name=name)
    description = request.declared.description or before.description or DEFAULT_DESCRIPTION
    group_id = await scope.ec2.write.create_group(
        request.owner, name, description, vpc_id, request.tags
    )
    await writer.record_group(
        writer.status.but(id=group_id, owner_id=account, region=request.region)
    )

    created = Event("Created", f'Created {group_id} ("{name}") in {vpc_id}.')
    if before.owner_id is None:
        return (created,)
    lost = request.resource.status.id or "The group"
    message = f"{lost} is no longer in EC2, so it was created again as {group_id}."
    return Event("Recreated", message, warning=True), created


async def _adopt(
    scope: Scope, writer: StatusWriter, adoption: Adoption, group: LiveGroup
) -> tuple[Event, ...]:
    """It writes three tags, and no rule."""
    owner, tag_keys = scope.request.owner, set(writer.status.managed_tag_keys or ())
    place = {"account": group.account, "vpc_id": group.vpc_id, "name": group.name}
    await _record_intent(scope, writer, tag_keys, group_id=group.id, **place)
    # No await lies between this check and the claim, so of two objects here only one gets past.
    holder = scope.context.claimant_of(group.id) or group.owner
    if conflict := adoption.conflict(group.id, holder, owner):
        raise ProblemError(conflict)
    await scope.ec2.write.claim(group.id, owner, adoption.previous)
    await writer.record_group(with_ownership(scope.request, writer.status, group))
    return (Event("Adopted", f'Adopted {group.id} ("{group.name}").'),)


async def _record_intent(
    scope: Scope, writer: StatusWriter, tag_keys: set[str], **asked: str
) -> None:
    context, earlier = scope.context, writer.status.intent
    intent = earlier or Intent(region=scope.ec2.region, time=context.clock.stamp(), **asked)
    await writer.record_intent(intent, tag_keys)
    # From now on the intent keeps the class alive, but its deletion may have begun meanwhile.
    if not earlier and (joined := scope.request.group_class):
        current = context.store.classes.get(joined.key)
        if current is None or current.deleting:
            raise ProblemError(class_deleted(joined.key.name))
