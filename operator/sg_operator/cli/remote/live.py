"""Running a command's reads of EC2 and Kubernetes, with progress and one-line errors."""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any, TypeVar

import click

from sg_operator.cli.output.terminal import printable, progress
from sg_operator.cli.remote.account import Account
from sg_operator.ec2.caller import CallPolicy
from sg_operator.ec2.cloud import AwsSetupError, Cloud, default_session
from sg_operator.ec2.errors import AwsError
from sg_operator.kube.client import KubeError

T = TypeVar("T")


def read_live(job: Callable[[Account], Coroutine[Any, Any, T]]) -> T:
    calls = count(1)
    try:
        with progress() as show:
            show("Reading")
            policy = CallPolicy(
                lambda call: show(f"Reading EC2: call {next(calls)}, {call.action}")
            )
            account = Account(Cloud(default_session(), policy))
            return asyncio.run(job(account))
    except (AwsSetupError, AwsError, KubeError) as error:
        raise click.ClickException(printable(str(error))) from error
