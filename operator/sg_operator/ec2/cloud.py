"""The accounts and regions in use. The operator's own are found the SDK's standard way."""

import os
from collections.abc import Callable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import boto3
from botocore.exceptions import BotoCoreError, ClientError, UnknownRegionError
from cachetools import LRUCache

from sg_operator.ec2.caller import CLIENT_CONFIG, MAX_CALLS_IN_FLIGHT, Caller, CallPolicy, Pacers
from sg_operator.ec2.changes import Changes
from sg_operator.ec2.dry_runs import DryRuns
from sg_operator.ec2.event_queue import EventQueue
from sg_operator.ec2.identity import Identity
from sg_operator.ec2.journal import Journals
from sg_operator.ec2.lookups import Lookups
from sg_operator.ec2.reader import Reader
from sg_operator.ec2.replies import with_quick_parser
from sg_operator.ec2.roles import assuming
from sg_operator.ec2.rule_quota import RuleQuota
from sg_operator.ec2.writer import Writer
from sg_operator.model.base.settings import QueueUrl
from sg_operator.model.policy.class_policy import ClassPolicy, Role

_ACCESS_KEYS_KEPT = 1000


class AwsSetupError(Exception):
    """AWS cannot be called at all. The message is one line, with the remedy."""


def default_session() -> boto3.Session:
    try:
        # botocore itself reads only AWS_DEFAULT_REGION.
        session = with_quick_parser(boto3.Session(region_name=os.environ.get("AWS_REGION") or None))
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
    try:
        # The first client is slow to make, so a new leader's first repair must not wait for it.
        session.client("ec2", config=CLIENT_CONFIG).close()
    except (BotoCoreError, ValueError) as error:
        raise AwsSetupError(f"cannot use EC2: {error}; check AWS_ENDPOINT_URL") from error
    return session


class Ec2:
    """EC2 in one account and region."""

    def __init__(
        self,
        session: boto3.Session,
        region: str,
        name: str,
        policy: CallPolicy,
        pacers: Callable[[], Pacers],
        journals: Journals,
        accounts: MutableMapping[str, str],
    ) -> None:
        # Threads of its own, so that an endpoint that hangs holds up no other.
        threads = ThreadPoolExecutor(MAX_CALLS_IN_FLIGHT)
        client = session.client("ec2", region, config=CLIENT_CONFIG)
        call = Caller(client, policy, pacers, threads)
        sts = Caller(session.client("sts", region, config=CLIENT_CONFIG), policy, pacers, threads)
        self._identity = Identity(session, sts, threads, accounts)
        self.account, self.current_account = self._identity.account, self._identity.current_account
        self.region = region
        self._name = name
        self.read = Reader(call, client.meta.partition, region, self.account, self.current_account)
        self.find = Lookups(self.read, journals, name)
        self.write = Changes(Writer(call, on_failure=journals.forget_read), journals)
        self.dry_run = DryRuns(call)
        self.would_wait = call.would_wait
        self.rule_quota = RuleQuota()

    def __str__(self) -> str:
        return self._name

    @property
    def known_account(self) -> str | None:
        return self._identity.known_account


class Cloud:
    def __init__(
        self, session: boto3.Session, policy: CallPolicy, consistency_window: float = 0
    ) -> None:
        self.journals = Journals(consistency_window)  # one for all: a group's ID is unique
        self._session = session
        self._policy = policy
        self._places: dict[tuple[str, Role | None], Ec2] = {}
        self._pacers: dict[tuple[str, str | None], Pacers] = {}
        self._accounts: LRUCache[str, str] = LRUCache(_ACCESS_KEYS_KEPT)

    def ec2(self, region: str | None = None, role: Role | None = None) -> Ec2:
        region = region or self._session.region_name
        if (region, role) not in self._places:
            session = assuming(self._session, role, region) if role else self._session
            name = f"{region} as {role.arn}" if role else region
            pacers = partial(self._pacers_for, region, role)
            self._places[region, role] = Ec2(
                session, region, name, self._policy, pacers, self.journals, self._accounts
            )
        return self._places[region, role]

    def event_queue(self, url: QueueUrl) -> EventQueue:
        return EventQueue(self._session, url)

    def of_class(self, policy: ClassPolicy) -> Ec2:
        return self.ec2(policy.region, policy.role)

    def _pacers_for(self, region: str, role: Role | None) -> Pacers:
        """The pacers of an account and region, which all roles share, as they do EC2's buckets."""
        own = (ec2.known_account for (_, its_role), ec2 in self._places.items() if not its_role)
        account = role.account if role and role.account not in own else None
        return self._pacers.setdefault((region, account), {})
