"""Find an object's group, or prove that it has none. A doubtful read proves nothing."""

import math
from datetime import datetime

from sg_operator.model.base.problem import Problem, ProblemError, Reason, lagging, some_of
from sg_operator.model.group.status import with_identity, without_group
from sg_operator.model.live import LiveGroup
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.clock import monotonic
from sg_operator.reconcile.group.permission import join_class, refuse

_MISSES_FOR_ABSENCE = 2


async def locate(attempt: Attempt) -> LiveGroup | None:
    """The group that status names, whoever owns it now, or else the one with this object's tags.

    With None, an intent that is still in status means that the group may yet turn up.
    """
    await _check_account(attempt, afresh=False)
    recorded = attempt.status.id if attempt.status.owned else None
    if recorded and (group := await recorded_group(attempt, recorded)):
        return group
    intent = attempt.status.intent
    settled = intent is not None and _intent_is_settled(attempt, intent.time)
    for _ in range(_MISSES_FOR_ABSENCE if settled else 1):
        if group := await _tagged_group(attempt):
            await attach(attempt, group)
            return group
        await _check_account(attempt, afresh=settled or intent is None)
    if settled:
        attempt.status = attempt.status.but(intent=None)
    return None


async def recorded_group(attempt: Attempt, group_id: str) -> LiveGroup | None:
    """None means absent, and then status no longer names the group."""
    journal = attempt.context.journals.of(group_id)
    settled = attempt.context.settled(attempt.status.owned_since)
    for _ in range(0 if journal.absent else _MISSES_FOR_ABSENCE):
        if group := await attempt.ec2.find.group(group_id):
            return journal.group(group)
        if not settled:
            raise ProblemError(
                lagging(f"EC2 does not show {group_id}, which is new enough for reads to lag.")
            )
        await _check_account(attempt, afresh=True)
    journal.deleted()
    attempt.status = without_group(attempt.status)
    attempt.memory.was_synced = False
    attempt.memory.lost_group = group_id
    return None


async def attach(attempt: Attempt, group: LiveGroup) -> None:
    """Record a group that carries this object's tags, before anything is done to it."""
    join_class(attempt)
    await attempt.ensure_finalizer()
    intent = attempt.status.intent
    adopted = intent.group_id is not None if intent else attempt.resource.handling.adopts
    attempt.status = with_identity(attempt.status, group).but(
        region=attempt.ec2.region,
        owned=True,
        owned_since=attempt.context.clock.stamp(),
        adoption="Pending" if adopted else None,
        intent=None,
    )
    attempt.show_progress(f"Found {group.id}.")
    await attempt.save()


def _intent_is_settled(attempt: Attempt, intended: datetime) -> bool:
    context = attempt.context
    # An earlier process may have sent the create again at any time before this one began.
    last_sent = max(context.journals.started, attempt.memory.intent_in_doubt_at or -math.inf)
    window = context.settings.consistency_window.total_seconds()
    return context.settled(intended) and monotonic() > last_sent + window


async def _tagged_group(attempt: Attempt) -> LiveGroup | None:
    journals = attempt.context.journals
    found = await attempt.ec2.find.groups_of(attempt.owner)
    groups = [journals.of(each.id).group(each) for each in found if not journals.of(each.id).absent]
    groups = [each for each in groups if each.owner == attempt.owner]
    if len(groups) > 1:
        raise ProblemError(
            Problem(
                Reason.OWNERSHIP_CONFLICT,
                f"Several groups carry this object's tags: {some_of(sorted(g.id for g in groups))}."
                " Remove the sg-operator.dev/ tags from all but one.",
            )
        )
    return groups[0] if groups else None


async def _check_account(attempt: Attempt, *, afresh: bool) -> None:
    """Another account would not show the group, and that must not pass for absence."""
    recorded, _ = attempt.status.place
    if not recorded or (not afresh and recorded == await attempt.ec2.account()):
        return
    if recorded != (account := await attempt.ec2.current_account()):
        refuse(attempt.permit.ban)  # its class, and so its role, is gone
        raise ProblemError(
            Problem(
                Reason.AWS_ERROR,
                f"The group belongs in account {recorded}, but the operator's credentials are for"
                f" {account}. Give it credentials for {recorded}.",
            )
        )


def lost_tags(attempt: Attempt, group: LiveGroup) -> Problem:
    """Why a group that status names is not this object's."""
    declared = attempt.resource.declared
    previous = declared.adopt.previous if declared and declared.adopt else None
    just_tagged = attempt.status.adoption and not attempt.context.settled(
        attempt.status.owned_since
    )
    if just_tagged and group.owner in (None, previous):
        return lagging(f"EC2 does not show this object's tags on {group.id} yet.")
    now = f"is now tagged as {group.owner}'s" if group.owner else "has lost its ownership tags"
    tags = ", ".join(f"{key}={value}" for key, value in attempt.owner.tags.items())
    return Problem(
        Reason.OWNERSHIP_CONFLICT,
        f"{group.id} {now}, so it is left alone. If it is this object's, tag it {tags}."
        " If not, delete this object: the group stays.",
    )
