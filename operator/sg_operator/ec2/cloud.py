"""The AWS account and its regions, found the SDK's standard way."""

import asyncio
import os

import boto3
from botocore.exceptions import BotoCoreError, ClientError, UnknownRegionError

from sg_operator.ec2.caller import CLIENT_CONFIG, Caller, CallPolicy
from sg_operator.ec2.dry_runs import DryRuns
from sg_operator.ec2.lookups import Lookups
from sg_operator.ec2.reader import Reader
from sg_operator.ec2.shapes import Shape
from sg_operator.ec2.writer import Writer


class AwsSetupError(Exception):
    """AWS cannot be called at all. The message is one line, with the remedy."""


def default_session() -> boto3.Session:
    try:
        # botocore itself reads only AWS_DEFAULT_REGION.
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
        credentials = session.get_credentials()
    except (BotoCoreError, ClientError) as error:
        raise AwsSetupError(f"cannot load the AWS configuration: {error}") from error
    if not session.region_name:
        raise AwsSetupError("no AWS region: set AWS_REGION (the chart's value is `region`)")
    try:
        session.get_partition_for_region(session.region_name)
    except UnknownRegionError as error:
        message = f'unknown AWS region "{session.region_name}": set AWS_REGION, as in eu-west-1'
        raise AwsSetupError(message) from error
    if credentials is None:
        raise AwsSetupError(
            "no AWS credentials: use IRSA or Pod Identity, "
            "or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    return session


class Ec2:
    """EC2 in one account and region."""

    def __init__(self, session: boto3.Session, region: str, policy: CallPolicy) -> None:
        call = Caller(session.client("ec2", region, config=CLIENT_CONFIG), policy)
        self.region = region
        self.read = Reader(call, session.get_partition_for_region(region), region)
        self.find = Lookups(self.read)
        self.write = Writer(call)
        self.dry_run = DryRuns(call)
        self._sts = Caller(session.client("sts", region, config=CLIENT_CONFIG), policy)
        self._identity: asyncio.Task[Shape] | None = None

    async def account(self) -> str:
        """Those who ask meanwhile share one call, and its failure too."""
        asked = self._identity
        if asked is None or (asked.done() and (asked.cancelled() or asked.exception())):
            asked = self._identity = asyncio.create_task(self._sts.read("GetCallerIdentity"))
        return str((await asyncio.shield(asked))["Account"])


class Cloud:
    def __init__(self, session: boto3.Session, policy: CallPolicy) -> None:
        self._session = session
        self._policy = policy
        self._regions: dict[str, Ec2] = {}

    def ec2(self, region: str | None = None) -> Ec2:
        region = region or self._session.region_name
        if region not in self._regions:
            self._regions[region] = Ec2(self._session, region, self._policy)
        return self._regions[region]
