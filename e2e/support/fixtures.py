"""A test module takes these with `pytest_plugins = ["e2e.support.fixtures"]`."""

import pytest

from e2e.support.metrics import Metrics
from e2e.support.objects import Objects
from tests.support.account import Account


@pytest.fixture
def objects(operator, cluster, namespace):
    return Objects(cluster, namespace)


@pytest.fixture
def console(ec2):
    """A boto3 client whose calls meet no fault and are not counted as the operator's."""
    return ec2.client()


@pytest.fixture
def account(console, namespace):
    return Account(console, namespace)


@pytest.fixture
def faults(ec2):
    return ec2.faults


@pytest.fixture
def metrics(operator):
    return Metrics(operator)


@pytest.fixture(scope="session")
def vpc(shared_ec2):
    """The ID of a dual-stack VPC that is not the default one, in moto."""
    console = shared_ec2.client()
    created = console.create_vpc(CidrBlock="10.99.0.0/16", AmazonProvidedIpv6CidrBlock=True)
    return created["Vpc"]["VpcId"]


@pytest.fixture(scope="session")
def prefix_list(shared_ec2):
    created = shared_ec2.client().create_managed_prefix_list(
        PrefixListName="cdn", MaxEntries=1, AddressFamily="IPv4"
    )
    return created["PrefixList"]["PrefixListId"]


@pytest.fixture(scope="session")
def peer_group(shared_ec2):
    """A group in moto's default VPC that is someone else's, as EC2 describes it."""
    console = shared_ec2.client()
    created = console.create_security_group(GroupName="bastion", Description="Made by hand")
    return console.describe_security_groups(GroupIds=[created["GroupId"]])["SecurityGroups"][0]
