"""`--namespace`, from the chart's value to kopf's watch."""

import pytest

from e2e.support.objects import Objects
from tests.support.account import Account
from tests.support.builders.specs import from_groups, ingress, ref

pytestmark = pytest.mark.strict_ec2

WATCHED_TOO = "kube-public"  # exists in every cluster, and no other test uses it


@pytest.fixture
def second(cluster):
    yield (objects := Objects(cluster, WATCHED_TOO))
    objects.delete("db")


def test_an_operator_acts_only_in_its_namespaces(cluster, ec2, own_operator, namespace, second):
    objects, account = Objects(cluster, namespace), Account(ec2.client(), namespace)
    operator = own_operator(values={"namespace": [WATCHED_TOO]})
    objects.apply({"listed": {}})
    operator.start()
    objects.apply({"watched": {}})
    second.apply({"db": ingress(from_groups(5432, ref("listed", namespace=namespace)))})
    second.wait_for("ReferenceNotFound")
    second.wait_for_event("db", "ReferenceNotFound", f"the namespace {namespace}")
    assert account.groups() == {}
    assert not any("finalizers" in each["metadata"] for each in objects.all().values())

    own_operator(values={"namespace": [WATCHED_TOO, namespace]}).start()
    objects.wait_for("Synced")
    second.wait_for("Synced")
