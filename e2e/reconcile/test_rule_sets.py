"""Rule sets through kubectl, under the chart's roles."""

import json
import re

import pytest

from e2e.stack.cluster import ROOT
from e2e.stack.wait import eventually
from e2e.support.commands import sg_operator
from e2e.support.conditions import ready
from e2e.support.tenant import Tenant
from sg_operator.model.live import Owner
from tests.support.builders.manifests import rule_set
from tests.support.builders.specs import OFFICE, ingress, ref, tags, tcp
from tests.support.strict_ec2 import Rule

pytest_plugins = ["e2e.support.fixtures"]


def wait_for(cluster, namespace, reason):
    def reached():
        found = cluster.get("sgrules", f"--namespace={namespace}")["items"]
        assert {ready(each).get("reason") for each in found} == {reason}, found
        return found

    return eventually(reached)


def test_the_guides_rule_set_comes_and_goes_on_moto(cluster, objects, ec2):
    client, guide = ec2.client(), (ROOT / "docs/guides/eks-cluster-group.md").read_text()
    tag = {"Key": "aws:eks:cluster-name", "Value": "prod"}
    group_id = client.create_security_group(
        GroupName=f"eks-{objects.namespace}",
        Description="EKS",
        TagSpecifications=[{"ResourceType": "security-group", "Tags": [tag]}],
    )["GroupId"]

    def rules():
        only = [{"Name": "group-id", "Values": [group_id]}]
        return client.describe_security_group_rules(Filters=only)["SecurityGroupRules"]

    before, manifests = rules(), re.findall(r"```yaml\n(apiVersion.*?)```", guide, re.DOTALL)[0]
    for name in ("api-from-vpn", "second"):
        objects.kubectl("apply", "-f-", stdin=manifests.replace("api-from-vpn", name))
        found = wait_for(cluster, objects.namespace, "Synced")
    assert {each["status"]["id"] for each in found} == {group_id}
    (made,) = (each["SecurityGroupRuleId"] for each in rules() if each not in before)

    objects.kubectl("delete", "sgrules", "api-from-vpn", "--timeout=30s")
    assert made in {each["SecurityGroupRuleId"] for each in rules()}
    objects.kubectl("delete", "sgrules", "second", "--timeout=30s")
    assert rules() == before


@pytest.mark.strict_ec2
def test_a_tenant_cannot_put_a_rule_on_another_teams_group(cluster, objects, faults):
    theirs = f"{objects.namespace}-tenant"
    cluster.kubectl("create", "namespace", theirs)
    objects.apply({"db": {"name": theirs} | tags(owner=theirs)})
    group_id, tenant = objects.wait_for("Synced")["db"]["status"]["id"], Tenant(cluster, theirs)
    targets = [
        {"groupID": group_id},
        {"groupName": theirs},
        {"groupTags": {"owner": theirs}},
        ref("db", namespace=objects.namespace),
    ]
    mark, forged = faults.mark(), {"status": {"id": group_id, "owned": True}}
    for number, target in enumerate(targets):
        assert (
            tenant.create(rule_set(f"r{number}", target, ingress(tcp(22))) | forged).returncode == 0
        )
    wait_for(cluster, theirs, "PolicyViolation")
    patch = (
        "patch",
        "sgrules/r0",
        "--subresource=status",
        "--type=merge",
        "-p",
        json.dumps(forged),
    )
    assert "forbidden" in tenant.objects.kubectl(*patch, check=False).stderr
    assert faults.writes(since=mark) == []
    tenant.objects.kubectl("delete", "sgrules", "--all")


@pytest.mark.strict_ec2
def test_doctor_tries_a_target_and_orphans_lists_a_rule_with_no_rule_set(
    cluster, objects, ec2, faults
):
    lost = Owner(objects.namespace, objects.namespace, "lost").tags
    rules = [Rule("ingress", "tcp", 9, 9, OFFICE, tags=lost)]
    group = ec2.faults.backend.seed_group(objects.namespace, rules=rules)
    objects.kubectl("apply", "-f-", stdin=json.dumps(rule_set("a", group.id, ingress(tcp(22)))))
    wait_for(cluster, objects.namespace, "Synced")
    with faults.deny("RevokeSecurityGroupIngress"):
        said = sg_operator(cluster, ec2, "doctor", "--cluster-name", "local").stdout
    assert f"--rules-on {group.id}` prints" in said

    said = sg_operator(cluster, ec2, "orphans", "--cluster-name", objects.namespace).stdout
    assert f"--group-id {group.id} --security-group-rule-ids {group.rules[0].id}" in said


def test_the_api_server_refuses_an_unclear_target(objects):
    for target, remedy in [
        ({}, "exactly one"),
        ({"groupID": "sg-1", "groupName": "a"}, "exactly one"),
        ({"groupID": "sg-1", "vpcID": "vpc-1"}, "remove it"),
    ]:
        manifest = json.dumps(rule_set("a", target))
        assert remedy in objects.kubectl("apply", "-f-", stdin=manifest, check=False).stderr
