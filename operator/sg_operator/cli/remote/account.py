"""One account and region, and how a command runs its reads of them."""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any, TypeVar

import click

from sg_operator.cli.output.text import printable, progress
from sg_operator.ec2.caller import CallPolicy
from sg_operator.ec2.cloud import AwsSetupError, Cloud, default_session
from sg_operator.ec2.errors import AwsError
from sg_operator.kube.errors import KubeError
from sg_operator.model.policy.class_policy import ClassPolicy, Role


class Account:
    """The means to read one account and region. `id()` asks AWS for the account's ID."""

    def __init__(self, cloud: Cloud, region: str | None = None, role: Role | None = None) -> None:
        ec2 = cloud.ec2(region, role)
        self.cloud = cloud
        self.region = ec2.region
        self.id = ec2.account
        self.read = ec2.read
        self._others: dict[tuple[str, Role | None], Account] = {(ec2.region, role): self}

    async def under(self, policy: ClassPolicy | None) -> "Account":
        """The account and region of a class's groups, or this one for None."""
        return await self.at(policy.region, policy.role) if policy else self

    async def at(self, region: str | None, role: Role | None) -> "Account":
        """Another account or region. The role is assumed only from another account."""
        place = region or self.region, role if role and role.account != await self.id() else None
        if place not in self._others:
            self._others[place] = Account(self.cloud, *place)
        return self._others[place]


T = TypeVar("T")


def read_live(job: Callable[[Account], Coroutine[Any, Any, T]]) -> T:
    """Run an async job on the configured account and region, and return its result.

    Progress is shown meanwhile, and an error of AWS or Kubernetes ends the command with one line.
    """
    calls = count(1)
    results: list[T] = []

    # `asyncio.run` of Python 3.11 takes the repr of its task, with the whole result, on leaving.
    async def run(account: Account) -> None:
        results.append(await job(account))

    try:
        with progress() as show:
            show("Reading")
            policy = CallPolicy(
                lambda call: show(f"Reading EC2: call {next(calls)}, {call.action}")
            )
            asyncio.run(run(Account(Cloud(default_session(), policy))))
            return results[0]
    except (AwsSetupError, AwsError, KubeError) as error:
        raise click.ClickException(printable(str(error))) from error
