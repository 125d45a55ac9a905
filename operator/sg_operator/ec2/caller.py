"""One call to AWS: paced, off the event loop, with timeouts and with its error classified."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from botocore import xform_name
from botocore.client import BaseClient
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from sg_operator.ec2 import audit
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.gate import WriteGate
from sg_operator.ec2.pacing import Pacer, bucket_of
from sg_operator.ec2.shapes import Shape
from sg_operator.ec2.urgency import urgency

MAX_CALLS_IN_FLIGHT = 32
_RETRIES_WHEN_THROTTLED = 2
_WOULD_SUCCEED = "DryRunOperation"

# CloudTrail records it, so this process knows its own writes even before they are answered.
# It is random, since another operator's writes are drift like anyone's.
OWN_AGENT = f"sg-operator-process/{uuid4().hex}"

CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    # A hidden retry after a lost reply would turn "in doubt" into a definite-looking refusal.
    retries={"total_max_attempts": 1, "mode": "standard"},
    max_pool_connections=MAX_CALLS_IN_FLIGHT,
    user_agent_extra=f"sg-operator {OWN_AGENT}",
)


_last_check: ContextVar[Callable[[], None]] = ContextVar("last_check", default=lambda: None)


def _run_last_check(**_: object) -> None:
    """Check the write gate again after signing, which can wait long for fresh credentials."""
    _last_check.get()()


class Call(NamedTuple):
    action: str
    code: str  # OK, or the error's
    throttled: bool
    waited: float  # seconds, for the pacer


@dataclass(frozen=True, slots=True)
class CallPolicy:
    report: Callable[[Call], None] = lambda _: None
    rate_share: float = 1
    gate: WriteGate = field(default_factory=WriteGate)


Pacers = dict[str, Pacer]  # by action


@dataclass
class Caller:
    _client: BaseClient
    _policy: CallPolicy
    _pacers: Callable[[], Pacers]
    _threads: Executor

    def __post_init__(self) -> None:
        self._client.meta.events.register("before-send.ec2", _run_last_check, "last-check")

    async def read(self, action: str, **parameters: Any) -> Shape:
        return await self._paced(action, lambda: self._send(action, parameters, lambda: None))

    async def dry_run(self, action: str, **parameters: Any) -> None:
        """Ask whether a write is allowed. This uses the write's bucket, and is rationed like it."""
        parameters["DryRun"] = True

        async def attempt() -> Shape:
            return await self._send(action, parameters, lambda: None)

        try:
            await self._rationed(action, parameters, attempt)
        except AwsError as error:
            if error.code != _WOULD_SUCCEED:
                raise

    async def write(
        self, action: str, group_id: str | None, change: str, /, **parameters: Any
    ) -> Shape:
        gate = self._policy.gate

        async def attempt() -> Shape:
            try:
                with gate.in_flight():
                    reply = await self._send(action, parameters, gate.last_check())
            except AwsError as error:
                audit.record(action, group_id, change, error.code, error.request_id)
                raise
            except asyncio.CancelledError:  # its thread goes on, so it may yet take effect
                audit.record(action, group_id, change, "Unanswered", "")
                raise
            request_id = reply["ResponseMetadata"].get("RequestId", "")
            audit.record(action, group_id or reply["GroupId"], change, "OK", request_id)
            return reply

        return await self._rationed(action, parameters, attempt)

    def would_wait(self, action: str) -> bool:
        """Whether a call would have to wait for a token."""
        return self._pacer(action).is_drained

    async def _rationed(
        self, action: str, parameters: Shape, attempt: Callable[[], Awaitable[Shape]]
    ) -> Shape:
        repeats = self._pacer(action).repeats
        call = id(self), hash(repr(parameters))  # another role may get another answer
        repeats.admit(call)
        try:
            reply = await self._paced(action, attempt)
        except AwsError as error:
            if error.code == _WOULD_SUCCEED:
                repeats.succeeded(call)
            else:
                error.stands = partial(repeats.must_wait, call)
                repeats.failed(call, error)
            raise
        repeats.succeeded(call)
        return reply

    def _pacer(self, action: str) -> Pacer:
        if action not in (pacers := self._pacers()):
            pacers[action] = Pacer(bucket_of(action), self._policy.rate_share)
        return pacers[action]

    async def _paced(self, action: str, attempt: Callable[[], Awaitable[Shape]]) -> Shape:
        pacer, retries = self._pacer(action), _RETRIES_WHEN_THROTTLED
        while True:
            waited = await pacer.take(urgency.get().rank)
            try:
                reply = await attempt()
            except AwsError as error:
                throttled = error.fault is Fault.THROTTLED
                pacer.answered(throttled)
                self._policy.report(Call(action, error.code, throttled, waited))
                if not (throttled and retries):  # only a throttled call surely had no effect
                    raise
                retries -= 1
            else:
                pacer.answered(throttled=False)
                self._policy.report(Call(action, "OK", False, waited))
                return reply

    async def _send(self, action: str, parameters: Shape, check: Callable[[], None]) -> Shape:
        def send() -> Shape:
            check()
            _last_check.set(check)
            reply: Shape = getattr(self._client, xform_name(action))(**parameters)
            return reply

        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, send)
        except (BotoCoreError, ClientError, ResponseParserError) as cause:
            service = self._client.meta.service_model.service_name
            raise AwsError.of(f"{service}:{action}", cause) from cause
