"""Problems as kstatus conditions, and warnings as lines of status."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from textwrap import shorten
from typing import Literal, TypeVar

from more_itertools import map_reduce

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.stored.status import CommonStatus, Condition

MAX_MESSAGE_LENGTH = 4000
_WARNINGS_SHOWN_PER_CODE = 3
_PRECEDENCE = list(Reason)

S = TypeVar("S", bound=CommonStatus)


def with_conditions(
    status: S,
    problems: Sequence[Problem],
    generation: int,
    now: datetime,
    ready_message: str = "EC2 matches the spec.",
) -> S:
    ranked = sorted(problems, key=lambda each: _PRECEDENCE.index(each.reason))
    ranked = ranked or [Problem(Reason.SYNCED, ready_message)]
    reason = ranked[0].reason
    messages = " ".join(dict.fromkeys(each.message for each in ranked))
    message = (
        shorten(messages, MAX_MESSAGE_LENGTH, placeholder=" [cut]") if problems else ready_message
    )

    truths: dict[str, Literal["True", "False"]] = {"Ready": "False" if problems else "True"}
    if reason.stalled:
        truths["Stalled"] = "True"
    elif reason.reconciling:
        truths["Reconciling"] = "True"

    since = {(each.type, each.status): each.last_transition_time for each in status.conditions}
    conditions = [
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
    return status.but(conditions=conditions, observed_generation=generation)


def with_warnings(status: S, warnings: Iterable[SpecWarning]) -> S:
    by_code = map_reduce(warnings, lambda each: each.code, lambda each: str(each).rstrip("."))
    return status.but(warnings=[_line(*each) for each in sorted(by_code.items())] or None)


def _line(code: Code, texts: list[str]) -> str:
    shown, more = texts[:_WARNINGS_SHOWN_PER_CODE], len(texts[_WARNINGS_SHOWN_PER_CODE:])
    line = shorten(f"{code}: {'. '.join(shown)}.", MAX_MESSAGE_LENGTH, placeholder=" [cut]")
    return line + (f" There are {more} more like this." if more else "")
