"""The group's ID in a ConfigMap and in an EKS SecurityGroupPolicy."""

import json

import pytest

from e2e.stack.wait import eventually
from e2e.support.conditions import ready
from e2e.support.crds import stand_in_crd
from tests.support.builders.specs import MISSING_GROUP, from_groups, ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2

GRANTED = {"exports": {"configMaps": True, "podPolicies": True}}
POLICIES = "securitygrouppolicies.vpcresources.k8s.aws"
PODS = {"podSelector": {"matchLabels": {"app": "orders"}}}
EXPORT = {"export": {"configMapName": "orders-sg"}}


@pytest.fixture
def granted(cluster, operator):
    """Only RBAC differs, so the running operator will do."""
    cluster.install_chart(operator.values | GRANTED)


@pytest.fixture
def eks(cluster):
    crd = stand_in_crd(
        "vpcresources.k8s.aws/v1beta1", "SecurityGroupPolicy", "securitygrouppolicies"
    )
    cluster.kubectl("apply", "--filename=-", stdin=json.dumps(crd))
    eventually(lambda: cluster.kubectl("get", POLICIES))
    yield
    cluster.kubectl("delete", "crd", POLICIES)


def fetch(objects, kind):
    items = json.loads(objects.kubectl("get", kind, "--output=json").stdout)["items"]
    return {each["metadata"]["name"]: each for each in items}


def test_the_id_is_published_and_kept_current(granted, eks, objects, faults):
    """One chart holds a group and the pods that need its ID.

    aws/amazon-vpc-resource-controller-k8s#20
    """

    def published():
        (policy,), (config,) = (fetch(objects, each).values() for each in (POLICIES, "configmaps"))
        return policy["spec"]["securityGroups"]["groupIds"], config["data"]["id"]

    with faults.deny("RevokeSecurityGroupEgress"):
        objects.apply({"orders": PODS | EXPORT | ingress(tcp(8080))})
        objects.wait_for("AccessDenied")
        assert fetch(objects, POLICIES) == fetch(objects, "configmaps") == {}
    orders = objects.wait_for("Synced")["orders"]
    status = orders["status"]
    policy, config = fetch(objects, POLICIES)["orders"], fetch(objects, "configmaps")["orders-sg"]
    assert policy["spec"] == PODS | {"securityGroups": {"groupIds": [status["id"]]}}
    assert config["data"] == {key: status[key] for key in ("id", "arn", "vpcID", "name")}
    for each in (policy, config):
        assert each["metadata"]["ownerReferences"][0]["uid"] == orders["metadata"]["uid"]

    faults.backend.remove_group(status["id"])
    eventually(lambda: objects.all()["orders"]["status"].get("id") not in (None, status["id"]))
    new_id = objects.wait_for("Synced")["orders"]["status"]["id"]
    assert published() == ([new_id], new_id)

    objects.kubectl("delete", "configmap", "orders-sg")
    eventually(lambda: fetch(objects, "configmaps"))
    objects.apply({"orders": {"export": {"configMapName": "renamed"}}})
    objects.wait_for("Synced")
    assert (list(fetch(objects, "configmaps")), fetch(objects, POLICIES)) == (["renamed"], {})


def test_the_policy_goes_as_soon_as_deletion_starts(granted, eks, objects, faults):
    objects.apply({"orders": PODS})
    interface = faults.backend.attach(objects.wait_for("Synced")["orders"]["status"]["id"])
    assert list(fetch(objects, POLICIES)) == ["orders"]
    objects.kubectl("delete", "sg", "orders", "--wait=false")
    objects.wait_for("DeletionBlocked")
    assert fetch(objects, POLICIES) == {}
    faults.backend.detach(interface)
    objects.delete("orders")


def test_what_is_not_ours_is_neither_overwritten_nor_deleted(granted, objects):
    objects.kubectl("create", "configmap", "orders-sg", "--from-literal=mine=yes")
    before = fetch(objects, "configmaps")
    objects.apply({"orders": EXPORT})
    assert "orders-sg" in ready(objects.wait_for("OwnershipConflict")["orders"])["message"]
    objects.apply({"orders": ingress(from_groups(80, {"groupID": MISSING_GROUP}))})
    objects.wait_for("ReferenceNotFound")
    assert fetch(objects, "configmaps") == before


def test_a_missing_crd_is_named_and_the_rules_are_applied(granted, objects, account):
    objects.apply({"orders": PODS | ingress(tcp(8080))})
    message = ready(objects.wait_for("ReferenceNotFound")["orders"])["message"]
    assert "SecurityGroupPolicy CRD" in message
    assert len(account.lines()["orders"]) == 1


def test_the_chart_grants_nothing_until_asked(objects):
    objects.apply({"orders": EXPORT})
    assert "exports.configMaps" in ready(objects.wait_for("AccessDenied")["orders"])["message"]
