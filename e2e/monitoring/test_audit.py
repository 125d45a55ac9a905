"""The audit log, and events that repeat."""

import json

import pytest

from e2e.stack.wait import eventually
from tests.support.builders.specs import OFFICE, ingress, tcp
from tests.support.server import SECRET

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = [pytest.mark.strict_ec2, pytest.mark.chart_values(logLevel="debug")]


def audit(operator, namespace):
    lines = [json.loads(line) for line in operator.log.splitlines() if line.endswith("}")]
    return [
        each
        for each in lines
        if each["logger"] == "sg_operator.audit" and each["object"] == f"{namespace}/web"
    ]


def test_each_write_is_logged_with_its_cause(operator, objects, account, faults, namespace):
    mark = faults.mark()
    faults.deny("RevokeSecurityGroupEgress", times=1)
    objects.apply({"web": ingress(tcp(443))})
    group_id = objects.wait_for("Synced")["web"]["status"]["id"]
    account.open_port(group_id, 22)
    objects.wait_for_event("web", "DriftRepaired")
    objects.delete("web")

    lines = audit(operator, namespace)
    assert [(e["action"], e["code"]) for e in lines] == [
        (call.action, call.code) for call in faults.writes(since=mark)
    ]
    assert [(each["cause"], each["change"].split(" (sgr-")[0]) for each in lines[1:]] == [
        ("spec", f"add ingress tcp 443 from {OFFICE}"),
        ("spec", "remove egress all traffic to 0.0.0.0/0"),
        ("spec", "remove egress all traffic to 0.0.0.0/0"),
        ("drift", "remove ingress tcp 22 from 0.0.0.0/0"),
        ("deletion", "delete the group"),
    ]
    assert {each["group"] for each in lines} == {group_id}
    assert lines[0]["generation"] == 1
    assert all(each["requestID"] for each in lines)
    for secret in (SECRET, "Signature=", "Bearer "):
        assert secret not in operator.log


def test_a_repeated_event_raises_a_count(objects, account):
    objects.apply({"web": ingress(tcp(443))})
    group_id = objects.wait_for("Synced")["web"]["status"]["id"]

    def counts():
        return [e["count"] for e in objects.events("web") if e["reason"] == "DriftRepaired"]

    for expected in ([1], [2]):
        account.open_port(group_id, 22)
        eventually(lambda expected=expected: counts() == expected)
