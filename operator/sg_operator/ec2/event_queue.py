"""The SQS queue of change events. Its calls use neither EC2's threads nor its buckets."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import cached_property, partial
from threading import Thread
from typing import Any, NamedTuple

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError

from sg_operator.ec2.caller import CLIENT_CONFIG
from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.model.base.settings import QueueUrl

RECEIVE, DELETE = "sqs:ReceiveMessage", "sqs:DeleteMessage"
_LONGEST_POLL_SECONDS = 20
_LARGEST_BATCH = 10
_HIDDEN_SECONDS = 10  # a poll that a former leader left open holds a message back this long
_CONFIG = CLIENT_CONFIG.merge(Config(read_timeout=_LONGEST_POLL_SECONDS + 10))


class Message(NamedTuple):
    body: str
    receipt: str


class EventQueue:
    def __init__(self, session: boto3.Session, queue: QueueUrl) -> None:
        self._session = session
        self._queue = queue

    async def receive(self) -> list[Message]:
        """Wait for messages. After a while without any, return none."""
        reply = await self._call(
            RECEIVE,
            "receive_message",
            MaxNumberOfMessages=_LARGEST_BATCH,
            WaitTimeSeconds=_LONGEST_POLL_SECONDS,
            VisibilityTimeout=_HIDDEN_SECONDS,
        )
        return [
            Message(shape.get("Body", ""), shape["ReceiptHandle"])
            for shape in reply.get("Messages", ())
        ]

    async def delete(self, messages: Sequence[Message]) -> None:
        if failed := await self._delete([message.receipt for message in messages]):
            raise AwsError(DELETE, Fault.REFUSED, failed[0]["Code"], failed[0].get("Message", ""))

    async def try_receiving(self) -> None:
        """Test the right to receive, since SQS has no DryRun. Any message stays visible."""
        await self._call(RECEIVE, "receive_message", WaitTimeSeconds=0, VisibilityTimeout=0)

    async def try_deleting(self) -> None:
        """Test the right to delete. A denial fails the call, a made-up receipt only its entry."""
        await self._delete(["none"])

    async def _delete(self, receipts: Sequence[str]) -> Any:
        entries = [
            {"Id": str(index), "ReceiptHandle": receipt} for index, receipt in enumerate(receipts)
        ]
        return (await self._call(DELETE, "delete_message_batch", Entries=entries)).get("Failed")

    @cached_property
    def _client(self) -> Any:
        return self._session.client("sqs", self._queue.region, config=_CONFIG)

    async def _call(self, action: str, method: str, **parameters: Any) -> Any:
        try:
            send = partial(getattr(self._client, method), QueueUrl=self._queue.url, **parameters)
            return await asyncio.get_running_loop().run_in_executor(_Detached(), send)
        except (BotoCoreError, ClientError, ResponseParserError) as cause:
            raise AwsError.of(action, cause) from cause


class _Detached(Executor):
    """An executor whose threads do not delay the exit, as a pool's would during a long poll."""

    def submit(self, call: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(call(*args, **keywords))
            except Exception as error:
                future.set_exception(error)

        Thread(target=run, daemon=True).start()
        return future
