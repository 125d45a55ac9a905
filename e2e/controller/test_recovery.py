"""A failure at or after the create never makes a second group, and never loses the first."""

from e2e.stack.wait import eventually
from e2e.support.conditions import FINALIZER, ready
from tests.support.builders.specs import MISSING_GROUP, OFFICE, ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]

HTTPS = f"in tcp 443 {OFFICE}"


def check_groups_are_kept(failing, account):
    assert {name: obj["status"]["id"] for name, obj in failing.items()} == account.group_ids()
    for obj in failing.values():
        assert obj["metadata"]["finalizers"] == [FINALIZER]


def creates(faults, mark):
    return [call for call in faults.calls("CreateSecurityGroup", since=mark) if call.code == "OK"]


def test_a_denied_revoke_keeps_the_group_and_heals(objects, account, faults):
    """aws-controllers-k8s/community#2849."""
    mark = faults.mark()
    with faults.deny("RevokeSecurityGroupEgress") as denial:
        objects.apply({"healed": ingress(tcp(443)), "unhealed": ingress(tcp(443))})
        eventually(lambda: denial.hits >= 4)  # so there has been a retry
        denied = objects.wait_for("AccessDenied")
        check_groups_are_kept(denied, account)
        message = ready(denied["healed"])["message"]
        assert "ec2:RevokeSecurityGroupEgress" in message
        assert "UnauthorizedOperation" in message
        assert account.lines()["healed"] == {HTTPS, "out all 0.0.0.0/0"}

        objects.delete("unhealed")
        assert set(account.groups()) == {"healed"}

    assert objects.wait_for("Synced")["healed"]["status"]["id"] == denied["healed"]["status"]["id"]
    assert account.lines() == {"healed": {HTTPS}}
    objects.delete("healed")
    assert account.groups() == {}
    assert len(creates(faults, mark)) == 2


def test_a_missing_peer_blocks_only_its_own_rule_until_it_is_corrected(
    objects, account, faults, peer_group
):
    """aws-controllers-k8s/community#1990."""

    def spec(peer):
        beside_it = {"ipRanges": [{"cidrIP": OFFICE}], "userIDGroupPairs": [{"groupID": peer}, {}]}
        return ingress(tcp(443), tcp(5432, **beside_it), tcp(8080))

    others = {HTTPS, f"in tcp 5432 {OFFICE}", "in tcp 5432 self", f"in tcp 8080 {OFFICE}"}
    mark = faults.mark()
    objects.apply({"healed": spec(MISSING_GROUP), "unhealed": spec(MISSING_GROUP)})
    failing = objects.wait_for("ReferenceNotFound")
    check_groups_are_kept(failing, account)
    assert MISSING_GROUP in ready(failing["healed"])["message"]
    assert "InvalidGroup.NotFound" in ready(failing["healed"])["message"]
    assert account.lines() == {"healed": others, "unhealed": others}

    objects.delete("unhealed")
    objects.apply({"healed": spec(peer_group["GroupId"])})
    assert objects.wait_for("Synced")["healed"]["status"]["id"] == failing["healed"]["status"]["id"]
    assert account.lines() == {"healed": others | {f"in tcp 5432 {peer_group['GroupId']}"}}

    objects.delete("healed")
    assert account.groups() == {}
    assert len(creates(faults, mark)) == 2


def test_a_peer_that_appears_later_is_allowed_without_an_edit(objects, account, faults, peer_group):
    peer = peer_group["GroupId"]
    missing = f"The security group '{peer}' does not exist"
    with faults.fail("*", "InvalidGroup.NotFound", missing, when=lambda call: call.mentions(peer)):
        objects.apply({"db": ingress(tcp(5432, userIDGroupPairs=[{"groupID": peer}]))})
        objects.wait_for("ReferenceNotFound")

    objects.wait_for("Synced")
    assert account.lines() == {"db": {f"in tcp 5432 {peer}"}}


def test_a_lost_reply_to_the_create_makes_one_group(objects, account, faults):
    mark = faults.mark()
    faults.drop_reply("CreateSecurityGroup")
    objects.apply({"web": ingress(tcp(443))})

    check_groups_are_kept(objects.wait_for("Synced"), account)
    assert [call.dropped for call in creates(faults, mark)] == [True]
    assert account.lines() == {"web": {HTTPS}}
    objects.delete("web")
    assert account.groups() == {}


def lose_track_of_a_create(objects, account, faults, spec):
    """The create succeeds unheard, and all later calls fail until the returned fault is lifted."""
    lost = faults.drop_reply("CreateSecurityGroup")
    outage = faults.fail("*", "AuthFailure", "EC2 is out of reach.", when=lambda _: lost.hits)
    objects.apply({"web": spec})
    [obj] = objects.wait_for("AWSError", "AccessDenied").values()
    assert obj["metadata"]["finalizers"] == [FINALIZER]
    assert obj["status"]["intent"]["name"] == account.groups()["web"]["GroupName"]
    return outage


def test_an_object_deleted_while_its_create_is_in_doubt_takes_its_group_with_it(
    objects, account, faults
):
    with lose_track_of_a_create(objects, account, faults, {}) as outage:
        objects.kubectl("delete", "sg", "web", "--wait=false")
        tries = outage.hits
        eventually(lambda: outage.hits >= tries + 2)
        assert objects.all()["web"]["metadata"]["finalizers"] == [FINALIZER]

    objects.delete("web")
    assert account.groups() == {}


def test_a_rename_while_the_create_is_in_doubt_makes_no_second_group(objects, account, faults):
    mark = faults.mark()
    first, second = f"{objects.namespace}-first", f"{objects.namespace}-second"
    with lose_track_of_a_create(objects, account, faults, {"name": first}):
        objects.apply({"web": {"name": second}})

    stalled = objects.wait_for("ImmutableFieldChanged")
    check_groups_are_kept(stalled, account)
    assert stalled["web"]["status"]["name"] == first
    assert len(creates(faults, mark)) == 1

    objects.apply({"web": {"name": first}})
    check_groups_are_kept(objects.wait_for("Synced"), account)
