"""A spec that the API server cannot refuse is stalled before any write, and harms no other."""

from e2e.stack.wait import eventually
from e2e.support.conditions import ready
from tests.support.builders.specs import MISSING_GROUP, MISSING_VPC, OFFICE, ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]

# Pruned, the misspelt key would leave a pair that names no group: a self-reference.
MISSPELT = [tcp(22), tcp(5432, userIDGroupPairs=[{"groupId": MISSING_GROUP}])]


def test_a_misspelt_key_in_a_pair_is_invalid_and_changes_nothing_in_ec2(
    objects, account, faults, metrics
):
    objects.apply({"existing": ingress(tcp(443))})
    group_id = objects.wait_for("Synced")["existing"]["status"]["id"]
    rules, mark = account.rules(), faults.mark()

    objects.apply({"existing": ingress(*MISSPELT), "new": {"egressRules": MISSPELT}})
    invalid = objects.wait_for("InvalidSpec")
    metrics.wait_for_sweeps(1)

    assert (
        "spec.ingressRules[1].userIDGroupPairs[0].groupId" in ready(invalid["existing"])["message"]
    )
    assert "spec.egressRules[1].userIDGroupPairs[0].groupId" in ready(invalid["new"])["message"]
    assert invalid["existing"]["status"]["id"] == group_id
    objects.delete("new")
    assert faults.writes(since=mark) == []
    assert account.rules() == rules

    objects.delete("existing")
    assert account.groups() == {}


def test_bad_objects_do_not_stop_a_good_one(objects, account, faults):
    faults.fail("*", "InternalError", when=lambda call: call.is_write and call.mentions("unlucky"))
    objects.apply(
        {
            "invalid": ingress(*MISSPELT),
            "no-vpc": {"vpcID": MISSING_VPC},
            "no-peer": ingress(tcp(1, userIDGroupPairs=[{"groupID": MISSING_GROUP}])),
            "unlucky": {},
        }
    )
    objects.wait_for("InvalidSpec", only=["invalid"])
    objects.wait_for("AWSError", "ReferenceNotFound", only=["no-vpc", "no-peer", "unlucky"])

    objects.apply({"good": ingress(tcp(443))})
    group_id = objects.wait_for("Synced", only=["good"])["good"]["status"]["id"]
    account.open_port(group_id, 22)
    eventually(lambda: account.lines()["good"] == {f"in tcp 443 {OFFICE}"})
    objects.delete("good")

    assert set(account.groups()) == {"no-peer"}
