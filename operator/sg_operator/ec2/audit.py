"""One log line for each attempt to write to EC2: who, why, what, and how it ended."""

import logging
from contextvars import ContextVar
from enum import StrEnum
from typing import NamedTuple

log = logging.getLogger("sg_operator.audit")


class Cause(StrEnum):
    SPEC = "spec"
    DRIFT = "drift"
    EXPIRY = "expiry"
    DELETION = "deletion"


class Part(StrEnum):
    """A part of a group. Whoever changed one part is not blamed for drift in the other."""

    RULES = "rules"
    TAGS = "tags"


class Author(NamedTuple):
    object: str
    generation: int
    cause: Cause
    changed_by: str | None = None  # who caused the drift, as an untrusted message says


author: ContextVar[Author] = ContextVar("author")


def blame(caller: str | None) -> None:
    """Name who caused the drift in the audit lines of the running task's next writes."""
    author.set(author.get()._replace(changed_by=caller))


def record(action: str, group_id: str | None, change: str, code: str, request_id: str) -> None:
    its = author.get()
    fields = {
        "object": its.object,
        "generation": its.generation,
        "cause": its.cause,
        **({"changedBy": its.changed_by} if its.changed_by else {}),
        "action": action,
        "group": group_id,
        "change": change,
        "code": code,
        "requestID": request_id,
    }
    log.info(
        "%(object)s generation %(generation)s (%(cause)s): %(action)s %(group)s: %(change)s:"
        " %(code)s, request %(requestID)s"
        + (", changed by %(changedBy)s" if its.changed_by else ""),
        fields,
        extra=fields,
    )
