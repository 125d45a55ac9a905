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
    """The object on whose behalf the running task writes to EC2, and why."""

    object: str
    generation: int
    cause: Cause
    changed_by: str | None = None  # who caused the drift, as an untrusted message says


author: ContextVar[Author] = ContextVar("author")


def set_changed_by(caller: str | None) -> None:
    """Name who caused the drift in the audit lines of the running task's next writes."""
    author.set(author.get()._replace(changed_by=caller))


def record(action: str, group_id: str | None, change: str, code: str, request_id: str) -> None:
    """Log one attempt to write to EC2, with the running task's `author` and EC2's answer."""
    writer = author.get()
    fields = {
        "object": writer.object,
        "generation": writer.generation,
        "cause": writer.cause,
        **({"changedBy": writer.changed_by} if writer.changed_by else {}),
        "action": action,
        "group": group_id,
        "change": change,
        "code": code,
        "requestID": request_id,
    }
    log.info(
        "%(object)s generation %(generation)s (%(cause)s): %(action)s %(group)s: %(change)s:"
        " %(code)s, request %(requestID)s"
        + (", changed by %(changedBy)s" if writer.changed_by else ""),
        fields,
        extra=fields,
    )
