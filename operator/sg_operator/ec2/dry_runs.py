"""Ask IAM about the operator's writes, built by the code that makes them, without making them."""

from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, cast

from sg_operator.ec2.caller import Caller
from sg_operator.ec2.writer import Writer

Write = Callable[[Writer], Awaitable[object]]


class DryRuns:
    def __init__(self, call: Caller) -> None:
        self._call = call

    async def check(self, write: Write) -> None:
        """Send a write as a dry run, and raise the AwsError that the real one would meet."""
        try:
            await write(Writer(cast(Caller, _Recorder())))
        except _Unsent as unsent:
            action, parameters = unsent.args
            await self._call.dry_run(action, **parameters)


class _Unsent(Exception):
    """A write's action and parameters."""


class _Recorder:
    """Stands in for a Writer's Caller, and has no client with which to change anything."""

    async def write(self, action: str, *_audit: object, **parameters: Any) -> NoReturn:
        raise _Unsent(action, parameters)
