"""Problems as kstatus conditions."""

from collections.abc import Sequence
from datetime import datetime
from textwrap import shorten
from typing import Literal

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.stored.status import Condition, Status

MAX_MESSAGE_LENGTH = 4000
_PRECEDENCE = list(Reason)


def with_conditions(
    status: Status, problems: Sequence[Problem], generation: int, now: datetime
) -> Status:
    conditions = conditions_for(
        status.conditions, problems, generation, now, "EC2 matches the spec."
    )
    return status.but(conditions=conditions, observed_generation=generation)


def conditions_for(
    before: Sequence[Condition],
    problems: Sequence[Problem],
    generation: int,
    now: datetime,
    all_well: str,
) -> list[Condition]:
    ranked = sorted(problems, key=lambda each: _PRECEDENCE.index(each.reason))
    ranked = ranked or [Problem(Reason.SYNCED, all_well)]
    reason = ranked[0].reason
    messages = " ".join(dict.fromkeys(each.message for each in ranked))
    message = shorten(messages, MAX_MESSAGE_LENGTH, placeholder=" [cut]")

    truths: dict[str, Literal["True", "False"]] = {"Ready": "False" if problems else "True"}
    if reason.stalled:
        truths["Stalled"] = "True"
    elif reason.reconciling:
        truths["Reconciling"] = "True"

    since = {(each.type, each.status): each.last_transition_time for each in before}
    return [
        Condition(
            type=kind,
            status=truth,
            reason=reason.value,
            message=message,
            observed_generation=generation,
            last_transition_time=since.get((kind, truth), now.replace(microsecond=0)),
        )
        for kind, truth in truths.items()
    ]
