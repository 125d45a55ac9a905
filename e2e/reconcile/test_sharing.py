"""Groups that exist before their objects, or outlive them."""

import json

from e2e.support.objects import Objects
from tests.support.account import NAME_TAG, tags_of
from tests.support.builders.specs import OFFICE, from_groups, ingress, ref, tcp

pytest_plugins = ["e2e.support.fixtures"]

ACK_MANIFEST = """
apiVersion: ec2.services.k8s.aws/v1alpha1
kind: SecurityGroup
metadata:
  name: {name}
  annotations:
    services.k8s.aws/{annotation}
spec:
  name: {name}
  description: From ACK
  vpcID: {vpc}
  ingressRules:
    - {{ipProtocol: tcp, fromPort: 443, toPort: 443, ipRanges: [{{cidrIP: 10.20.0.0/16}}]}}
"""


def described(console, group_id):
    return console.describe_security_groups(GroupIds=[group_id])["SecurityGroups"][0]


def rule_ids(account, group_id):
    return {each["SecurityGroupRuleId"] for each in account.raw_rules(group_id)}


def test_acks_annotations_protect_once_the_api_version_is_changed(objects, account, faults, vpc):
    def apply(annotation):
        manifest = ACK_MANIFEST.format(name=objects.namespace, annotation=annotation, vpc=vpc)
        changed = manifest.replace("ec2.services.k8s.aws/", "ec2.sg-operator.dev/")
        objects.kubectl("apply", "--filename=-", stdin=changed)

    apply("deletion-policy: retain")
    group_id = objects.wait_for("Synced")[objects.namespace]["status"]["id"]
    rules = rule_ids(account, group_id)
    objects.delete(objects.namespace)
    assert NAME_TAG not in tags_of(described(account.client, group_id))

    mark = faults.mark()
    apply('read-only: "true"')
    objects.wait_for("OwnershipConflict")
    objects.delete(objects.namespace)
    assert faults.writes(since=mark) == []
    assert rule_ids(account, group_id) == rules


def test_a_group_is_observed_then_enforced_then_retained(objects, console, account, faults):
    created = console.create_security_group(GroupName=objects.namespace, Description="By hand")
    group_id = created["GroupId"]
    account.open_port(group_id, 22, cidr=OFFICE)
    (ssh,) = (e["SecurityGroupRuleId"] for e in account.raw_rules(group_id) if not e["IsEgress"])
    spec = ingress(tcp(22)) | {"adopt": {"groupID": group_id}, "egressRules": []}
    mark = faults.mark()

    objects.apply({"web": spec | {"mode": "Observe"}})
    pending = objects.wait_for("ChangesPending")["web"]["status"]["pendingChanges"]
    assert pending[:2] == [f"adopt {group_id}", "remove egress all traffic to 0.0.0.0/0"]
    assert faults.writes(since=mark) == []

    objects.apply({"web": spec | {"mode": "Enforce"}})
    assert "pendingChanges" not in objects.wait_for("Synced")["web"]["status"]
    assert account.rules() == {"web": {f"in tcp 22 {OFFICE}": ssh}}

    objects.delete("web")
    assert account.groups() == {}
    assert rule_ids(account, group_id) == {ssh}


def test_a_restore_writes_nothing_to_ec2(objects, operator, account, faults):
    specs = {"web": ingress(from_groups(80, ref("db"))), "db": ingress(from_groups(80, ref("web")))}
    objects.apply(specs)
    objects.wait_for("Synced")
    before = account.group_ids()

    operator.kill()
    release = json.dumps({"metadata": {"finalizers": None}})
    objects.kubectl("patch", "sg", *specs, "--type=merge", f"--patch={release}")
    objects.delete(*specs)
    mark = faults.mark()
    objects.apply({"db": specs["db"]})
    operator.start()
    objects.wait_for("ReferenceNotFound")
    objects.apply(specs)
    restored = objects.wait_for("Synced")
    assert {name: each["status"]["id"] for name, each in restored.items()} == before
    assert faults.writes(since=mark) == []


def test_the_chart_can_pause_and_retain(cluster, namespace, own_operator, account, faults):
    objects = Objects(cluster, namespace)
    own_operator(values={"paused": True}).start()
    mark = faults.mark()
    objects.apply({"web": ingress(tcp(22))})
    objects.wait_for("ChangesPending")
    assert faults.writes(since=mark) == []

    own_operator(values={"defaultDeletionPolicy": "Retain"}).start()
    group_id = objects.wait_for("Synced")["web"]["status"]["id"]
    objects.delete("web")
    assert NAME_TAG not in tags_of(described(account.client, group_id))
