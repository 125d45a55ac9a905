"""On real threads and sockets, which the world has not."""

import os
import subprocess
import sys

from tests.support.fake_sqs import QUEUE_URL, FakeSQS
from tests.support.server import EC2Server

LEAVE_A_POLL_OPEN = f"""
import asyncio, sys
from sg_operator.ec2.cloud import default_session
from sg_operator.ec2.event_queue import EventQueue
from sg_operator.model.base.settings import QueueUrl

async def main():
    queue = EventQueue(default_session(), QueueUrl.parse("{QUEUE_URL}"))
    poll = asyncio.create_task(queue.receive())
    await asyncio.to_thread(sys.stdin.read)

asyncio.run(main())
"""


def test_an_open_long_poll_does_not_keep_the_process_alive():
    polls = []

    class Stopping(FakeSQS):
        def _wait(self, seconds):
            polls.append(seconds)
            process.stdin.close()
            super()._wait(seconds)

    with EC2Server(Stopping()) as server:
        command = [sys.executable, "-c", LEAVE_A_POLL_OPEN]
        environment = {"PATH": os.environ["PATH"]} | server.environment()
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
            try:
                assert (process.wait(timeout=18), polls) == (0, [20])
            finally:
                process.kill()
