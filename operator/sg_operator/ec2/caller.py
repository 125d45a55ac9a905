"""One call to AWS: off the event loop, with timeouts, reported, and with errors classified."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from botocore import xform_name
from botocore.client import BaseClient
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from sg_operator.ec2.errors import AwsError
from sg_operator.ec2.shapes import Shape

MAX_CALLS_IN_FLIGHT = 32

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


class Caller:
    def __init__(self, client: BaseClient, report: Callable[[Call], None]) -> None:
        self._client = client
        self._report = report

    async def __call__(self, action: str, **parameters: Any) -> Shape:
        method = getattr(self._client, xform_name(action))
        try:
            reply: Shape = await asyncio.to_thread(method, **parameters)
        except (BotoCoreError, ClientError, ResponseParserError) as cause:
            service = self._client.meta.service_model.service_name
            error = AwsError.of(f"{service}:{action}", cause)
            self._report(Call(action, error.code))
            raise error from cause
        self._report(Call(action, "OK"))
        return reply
