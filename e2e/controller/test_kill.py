"""SIGKILL at the worst moments of a create, an edit and a deletion."""

import signal

import pytest

from e2e.support.conditions import FINALIZER, ready
from tests.support.builders.specs import OFFICE, ingress, ranges, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2


def killing(operator):
    """A fault's predicate. The request has arrived, and its sender is dead before any answer."""

    def kill(_call):
        operator.kill()
        return True

    return kill


def actions(calls):
    return [call.action for call in calls if call.code == "OK"]


def test_a_kill_just_after_the_create_leaves_one_group(operator, objects, account, faults):
    mark = faults.mark()
    faults.drop_reply("CreateSecurityGroup", when=killing(operator))
    objects.apply({"web": ingress(tcp(443))})
    assert operator.process.wait() == -signal.SIGKILL
    orphaned = objects.all()["web"]
    assert "id" not in orphaned["status"]
    assert orphaned["metadata"]["finalizers"] == [FINALIZER]
    created = account.group_ids()["web"]

    operator.start()
    assert objects.wait_for("Synced")["web"]["status"]["id"] == created
    assert account.lines() == {"web": {f"in tcp 443 {OFFICE}"}}
    assert actions(faults.writes(since=mark)).count("CreateSecurityGroup") == 1


def test_a_kill_between_authorize_and_revoke_leaves_no_gap(operator, objects, account, faults):
    narrow, wide = "in tcp 443 10.1.0.0/24", "in tcp 443 10.1.0.0/23"
    objects.apply({"web": ingress(tcp(22), tcp(443, **ranges("10.1.0.0/24")))})
    objects.wait_for("Synced")
    before = account.rules()["web"]

    mark = faults.mark()
    faults.fail("RevokeSecurityGroupIngress", "Unavailable", times=1, when=killing(operator))
    objects.apply({"web": ingress(tcp(22), tcp(443, **ranges("10.1.0.0/23")))})
    assert operator.process.wait() == -signal.SIGKILL
    between = account.rules()["web"]
    assert between == before | {wide: between[wide]}
    assert ready(objects.all()["web"]).get("status") != "True"

    operator.start()
    objects.wait_for("Synced")
    del between[narrow]
    assert account.rules() == {"web": between}
    assert actions(faults.writes(since=mark)) == [
        "AuthorizeSecurityGroupIngress",
        "RevokeSecurityGroupIngress",
    ]


def test_a_kill_just_after_the_delete_lets_the_object_go(operator, objects, account, faults):
    objects.apply({"web": ingress(tcp(443))})
    objects.wait_for("Synced")

    mark = faults.mark()
    faults.drop_reply("DeleteSecurityGroup", when=killing(operator))
    objects.kubectl("delete", "sg", "web", "--wait=false")
    assert operator.process.wait() == -signal.SIGKILL
    assert objects.all()["web"]["metadata"]["finalizers"] == [FINALIZER]
    assert account.groups() == {}

    operator.start()
    objects.delete("web")
    assert account.groups() == {}
    assert actions(faults.writes(since=mark)) == ["DeleteSecurityGroup"]
