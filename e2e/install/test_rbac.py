"""The chart grants each verb that the operator uses, and no other, by the API server's own log."""

import json

import pytest
import yaml

from e2e.stack.cluster import RELEASE, RELEASE_NAMESPACE
from e2e.stack.wait import eventually
from e2e.support.classes import Classes
from e2e.support.crds import stand_in_crd
from e2e.support.objects import Objects
from tests.support.builders.manifests import address_set, rule_set
from tests.support.builders.specs import OFFICE, from_sets, ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2

SCOPE = f"--namespace={RELEASE_NAMESPACE}"
STAND_INS = [
    stand_in_crd("ec2.services.k8s.aws/v1alpha1", "VPC", "vpcs"),
    stand_in_crd("vpcresources.k8s.aws/v1beta1", "SecurityGroupPolicy", "securitygrouppolicies"),
]


@pytest.fixture
def other_projects(cluster):
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": STAND_INS})
    cluster.kubectl("apply", "-f-", stdin=manifest)
    cluster.kubectl("wait", "--for=condition=Established", "-f-", stdin=manifest)
    yield
    cluster.kubectl("delete", "-f-", stdin=manifest)
    Classes(cluster).clear()
    cluster.kubectl("delete", "lease", RELEASE, SCOPE, "--ignore-not-found")


def release(cluster):
    return list(
        filter(None, yaml.safe_load_all(cluster.helm("get", "manifest", RELEASE, SCOPE).stdout))
    )


def granted(manifest):
    bound = {each["roleRef"]["name"] for each in manifest if "roleRef" in each}
    return {
        (verb, resource)
        for role in manifest
        if role["metadata"]["name"] in bound
        for rule in role.get("rules", ())
        for verb in rule["verbs"]
        for resource in rule["resources"]
    }


def used(requests):
    targets = ((each["verb"], each["objectRef"]) for each in requests if "objectRef" in each)
    return {
        (verb, "/".join(filter(None, [target["resource"], target.get("subresource")])))
        for verb, target in targets
    }


def exercise_classes_and_exports(objects):
    Classes(objects.cluster).apply(default={})
    for app in ("first", "second"):
        published = {
            "export": {"configMapName": "ids"},
            "podSelector": {"matchLabels": {"app": app}},
        }
        objects.apply({"pods": published})
        objects.wait_for("Synced")
    objects.kubectl("patch", "configmap", "ids", '--patch={"data": {"id": "wrong"}}')
    eventually(lambda: "wrong" not in objects.kubectl("get", "configmap", "ids", "-oyaml").stdout)
    objects.apply({"pods": {}})
    objects.wait_for("Synced")
    objects.delete("pods")


def exercise(objects, account, faults):
    faults.fail("CreateSecurityGroup", "InternalError", times=2)
    objects.apply({"web": ingress(tcp(443)), "lost": {"vpcRef": {"from": {"name": "main"}}}})
    objects.wait_for("ReferenceNotFound", only=["lost"])
    group_id = objects.wait_for("Synced", only=["web"])["web"]["status"]["id"]
    for times in (1, 2):
        account.open_port(group_id, 22)
        eventually(lambda n=times: objects.wait_for_event("web", "DriftRepaired")["count"] == n)
    for cidr in (OFFICE, "192.0.2.0/24"):
        objects.kubectl("apply", "-f-", stdin=json.dumps(address_set("office", cidr)))
        objects.apply({"web": ingress(from_sets(443, "office"))})
        eventually(lambda c=cidr: account.lines()["web"] == {f"in tcp 443 {c}"})
    objects.kubectl("apply", "-f-", stdin=json.dumps(rule_set("more", group_id, ingress(tcp(80)))))
    objects.kubectl("wait", "--for=condition=Ready", "sgrules/more")
    objects.kubectl(
        "apply",
        "-f-",
        stdin=json.dumps(rule_set("more", group_id, ingress(from_sets(81, "office")))),
    )
    eventually(lambda: f"in tcp 80 {OFFICE}" not in account.lines()["web"])
    objects.kubectl("delete", "sgrules/more")
    objects.delete("web", "lost")


@pytest.mark.parametrize("install", ["cluster-wide", "namespaced", "every feature"])
def test_the_operator_uses_exactly_what_it_is_granted(
    cluster, other_projects, own_operator, namespace, account, faults, install
):
    if cluster.operator:
        cluster.operator.stop()
    namespaced, objects = install == "namespaced", Objects(cluster, namespace)
    values = {"leaderElect": True, "namespace": [namespace] if namespaced else []}
    if install == "every feature":
        values |= {"classes": True, "exports": {"configMaps": True, "podPolicies": True}}
    operator = own_operator(values=values)
    mark = len(cluster.service_account_requests())
    operator.start()
    if install == "every feature":
        exercise_classes_and_exports(objects)
    exercise(objects, account, faults)
    assert operator.stop() == 0

    manifest, requests = release(cluster), cluster.service_account_requests()[mark:]
    assert [each["requestURI"] for each in requests if each["responseStatus"]["code"] == 403] == []
    assert used(requests) == granted(manifest)
    assert any(each["kind"] == "ClusterRole" for each in manifest) != namespaced
