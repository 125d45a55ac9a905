"""One call to AWS: paced, off the event loop, with timeouts and with its error classified."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from botocore import xform_name
from botocore.client import BaseClient
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.ec2.pacing import Pacer, bucket_of
from sg_operator.ec2.shapes import Shape
from sg_operator.ec2.urgency import urgency

MAX_CALLS_IN_FLIGHT = 32
_RETRIES_WHEN_THROTTLED = 2

CLIENT_CONFIG = Config(
    connect_timeout=5,
    read_timeout=30,
    # A hidden retry after a lost reply would turn "in doubt" into a definite-looking refusal.
    retries={"total_max_attempts": 1, "mode": "standard"},
    max_pool_connections=MAX_CALLS_IN_FLIGHT,
    user_agent_extra="sg-operator",
)


class Call(NamedTuple):
    action: str
    code: str  # OK, or the error's


@dataclass(frozen=True, slots=True)
class CallPolicy:
    report: Callable[[Call], None] = lambda _: None
    rate_share: float = 1


class Caller:
    """EC2's buckets are per account, region and action, so there is one Caller for each region."""

    def __init__(self, client: BaseClient, policy: CallPolicy) -> None:
        self._client = client
        self._policy = policy
        self._pacers: dict[str, Pacer] = {}

    async def __call__(self, action: str, **parameters: Any) -> Shape:
        if action not in self._pacers:
            self._pacers[action] = Pacer(bucket_of(action), self._policy.rate_share)
        for _ in range(_RETRIES_WHEN_THROTTLED):
            try:
                return await self._attempt(action, parameters)
            except AwsError as error:
                if error.fault is not Fault.THROTTLED:  # only that surely had no effect
                    raise
        return await self._attempt(action, parameters)

    async def _attempt(self, action: str, parameters: Shape) -> Shape:
        pacer, method = self._pacers[action], getattr(self._client, xform_name(action))
        await pacer.take(urgency.get().rank)
        try:
            reply: Shape = await asyncio.to_thread(method, **parameters)
        except (BotoCoreError, ClientError, ResponseParserError) as cause:
            service = self._client.meta.service_model.service_name
            error = AwsError.of(f"{service}:{action}", cause)
            pacer.answered(throttled=error.fault is Fault.THROTTLED)
            self._policy.report(Call(action, error.code))
            raise error from cause
        pacer.answered(throttled=False)
        self._policy.report(Call(action, "OK"))
        return reply
