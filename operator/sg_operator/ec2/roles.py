"""Credentials of an assumed role, which botocore fetches on first use and refreshes."""

import boto3
import botocore.session
from botocore.credentials import (
    AssumeRoleCredentialFetcher,
    CredentialProvider,
    CredentialResolver,
    Credentials,
    DeferredRefreshableCredentials,
)

from sg_operator.ec2.caller import CLIENT_CONFIG
from sg_operator.ec2.replies import with_quick_parser
from sg_operator.model.policy.class_policy import Role


def assuming(base: boto3.Session, role: Role, region: str) -> boto3.Session:
    # Made here, since refreshes happen on worker threads and a session is not thread-safe.
    sts = base.client("sts", region, config=CLIENT_CONFIG)
    arguments = {"RoleSessionName": "sg-operator"}
    if role.external_id:
        arguments["ExternalId"] = role.external_id
    fetcher = AssumeRoleCredentialFetcher(
        lambda *_args, **_keywords: sts,
        Credentials("unused", "unused"),  # `sts` has its own, which refresh too
        role.arn,
        arguments,
    )
    credentials = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")

    core = botocore.session.Session()
    core.register_component("credential_provider", CredentialResolver([_Given(credentials)]))
    # Sharing the loader keeps one copy of EC2's large service model.
    core.register_component("data_loader", base._session.get_component("data_loader"))
    return with_quick_parser(boto3.Session(botocore_session=core, region_name=region))


class _Given(CredentialProvider):
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    def load(self) -> Credentials:
        return self._credentials
