"""The one way through, for create, edit, drift, restart, retry and deletion alike."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from sg_operator.ec2 import audit
from sg_operator.ec2.gate import WritesStoppedError
from sg_operator.kube.client import KubeError
from sg_operator.kube.events import Event
from sg_operator.kube.objects import ObjectGoneError
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import ProblemError, Reason, some_of
from sg_operator.model.plan import Change
from sg_operator.model.stored.group import Resource
from sg_operator.model.stored.salvage import UnreadableStatus
from sg_operator.reconcile.attempt import Attempt
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.group.delete import delete
from sg_operator.reconcile.group.enforce import enforce


class Result(StrEnum):
    SYNCED = "synced"
    DELETED = "deleted"
    OBSERVED = "observed"  # changes are pending
    WAITING = "waiting"  # for reads to catch up, or for throttling to ease
    RETRY = "retry"
    STALLED = "stalled"  # until the next sweep or edit
    ERROR = "error"  # status could not be stored


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    detail: str
    changes: Sequence[Change] = ()
    repaired_drift: bool = False
    events: Sequence[Event] = ()
    disturbed: Collection[Key] = ()
    held: int = 0


async def reconcile(context: Context, resource: Resource) -> Outcome:
    attempt = Attempt(context, resource)
    cause = _cause(attempt)
    audit.author.set(audit.Author(str(resource.key), resource.generation, cause))
    try:
        result = await _run(attempt)
        detail = " ".join(each.message for each in attempt.problems)
    except ObjectGoneError:
        result, detail = Result.DELETED, ""
    except WritesStoppedError as error:
        result, detail = Result.ERROR, str(error)
    except KubeError as error:
        result, detail = Result.ERROR, str(error)
        if error.conflict:  # the retry should not depend on the watch to catch up
            with suppress(KubeError, ObjectGoneError):
                await context.objects.reload(resource)

    drift = bool(attempt.changes) and cause is audit.Cause.DRIFT
    attempt.memory.peers_changed &= result is not Result.SYNCED
    if attempt.changes:
        to_rules = any(each.kind.is_to_a_rule for each in attempt.changes)
        reason = "DriftRepaired" if drift else "RulesChanged" if to_rules else "TagsChanged"
        attempt.events.append(Event(reason, some_of(attempt.changes, limit=10)))
    return Outcome(
        result, detail, attempt.changes, drift, attempt.events, attempt.disturbed, attempt.held
    )


def _cause(attempt: Attempt) -> audit.Cause:
    if attempt.resource.deleting:
        return audit.Cause.DELETION
    memory = attempt.memory
    return audit.Cause.DRIFT if memory.was_synced and not memory.peers_changed else audit.Cause.SPEC


async def _run(attempt: Attempt) -> Result:
    resource = attempt.resource
    if resource.deleting and not resource.has_finalizer:
        return Result.DELETED
    with attempt.noting_problems():
        if isinstance(resource.status, UnreadableStatus):
            attempt.status = resource.status
            raise ProblemError(resource.status.problem)
        await (delete if resource.deleting else enforce)(attempt)
    if attempt.released:
        return Result.DELETED

    await attempt.conclude()
    if not attempt.problems:
        return Result.SYNCED
    reasons = {each.reason for each in attempt.problems if not each.inconclusive}
    if reasons == {Reason.CHANGES_PENDING}:
        return Result.OBSERVED
    if reasons and all(each.stalled or each is Reason.NOT_CONVERGING for each in reasons):
        return Result.STALLED
    return Result.WAITING if reasons <= {Reason.PROGRESSING, Reason.THROTTLED} else Result.RETRY
