"""How the running task's calls rank among the others'. The queue sets it for each reconcile."""

from contextvars import ContextVar
from typing import NamedTuple


class Urgency(NamedTuple):
    overtakes: bool = False  # its calls take the next token, ahead of those that wait
    patience: float = 0  # seconds that it allows between shared reads, so that each serves more


urgency = ContextVar("urgency", default=Urgency())  # noqa: B039  (it is immutable)
