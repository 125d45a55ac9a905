"""The tag that carries a rule's end, and that counts only where nothing else tells."""

from itertools import permutations

import pytest

from tests.support.builders.specs import (
    OFFICE,
    from_sets,
    ingress,
    ranges,
    ref,
    rule,
    tcp,
    until,
)
from tests.support.world import console
from tests.support.world.restores import lose_statuses

TAG = "sg-operator.dev/expires-at"
SOON, LATER = "2030-01-01T00:10:00Z", "2030-01-01T01:00:00Z"
REVERSED = rule("tcp", ports=["8100-8000"], **ranges(OFFICE))


def ends(world, group_id):
    return {each.from_port: each.tags.get(TAG) for each in world.ec2.group(group_id).rules}


def test_the_tag_goes_in_the_call_that_makes_the_rule(world):
    world.apply("web", ingress(until(tcp(22), "2030-01-01T01:10:00+01:00"), tcp(80), tcp(443)))
    world.settle()
    assert ends(world, world.group_id("web")) == {22: SOON, 80: None, 443: None}
    actions = console.actions(world.faults.writes())
    assert (actions.count("AuthorizeSecurityGroupIngress"), actions.count("CreateTags")) == (2, 0)


@pytest.mark.parametrize(("before", "after"), list(permutations([SOON, LATER, None], 2)))
def test_the_tag_follows_the_spec_and_the_rule_keeps_its_id(world, before, after):
    world.apply("web", ingress(until(tcp(22), before)))
    world.converge()
    ids = console.rules(world, "web")
    world.apply("web", ingress(until(tcp(22), after)))
    world.converge()
    assert (ends(world, world.group_id("web")), console.rules(world, "web")) == ({22: after}, ids)


@pytest.mark.parametrize("other", [LATER, None])
@pytest.mark.parametrize("maker", ["owner", "rule set"])
def test_the_tag_is_the_latest_end_among_all_who_declare_the_rule(world, maker, other):
    world.apply("web", ingress(until(tcp(22), SOON)) if maker == "owner" else {})
    if maker == "rule set":
        world.apply_rules("first", ref("web"), ingress(until(tcp(22), SOON)))
    world.converge()
    group_id, ids = world.group_id("web"), console.rules(world, "web")

    world.apply_rules("second", ref("web"), ingress(until(tcp(22), other)))
    world.run(3)
    assert ends(world, group_id) == {22: other}
    world.delete_rules("second")
    world.run(3)
    assert ends(world, group_id) == {22: SOON}

    world.apply_rules("second", ref("web"), ingress(until(tcp(22), other)))
    world.run(1200)
    assert (ends(world, group_id), console.rules(world, "web")) == ({22: other}, ids)


@pytest.mark.parametrize("end", [LATER, None])
@pytest.mark.parametrize("then", ["nothing", "an invalid spec", "a lost status"])
def test_a_denied_retag_is_a_warning_and_the_stale_tag_cuts_nothing(world, end, then):
    world.apply("web", ingress(until(tcp(22), SOON)))
    world.converge()
    group_id = world.group_id("web")
    for action in ("CreateTags", "DeleteTags"):
        world.faults.deny(action)
    world.apply("web", ingress(until(tcp(22), end)))
    world.converge()
    (warning,) = world.status("web")["warnings"]
    assert warning.startswith("ExpiryNotTagged")

    world.run(1)  # for the warning's event
    marks = world.faults.mark(), len(world.api.writes)
    world.run(400)
    assert (len(world.faults.writes(since=marks[0])), world.api.writes[marks[1] :]) == (1, [])
    if then == "an invalid spec":
        world.apply("web", ingress(REVERSED))
    elif then == "a lost status":
        lose_statuses(world)
    world.run(1200)
    assert ends(world, group_id) == {22: SOON}


def test_a_stale_tag_does_not_cut_what_another_object_declares_for_good(world, eks):
    world.apply_rules("first", eks, ingress(until(tcp(22), SOON)))
    world.converge()
    world.apply_rules("first", eks, ingress(REVERSED))
    world.apply_rules("second", eks, ingress(tcp(22)))
    world.run(5)
    before = console.rules_in(world, eks)
    lose_statuses(world)
    world.run(1200)
    assert console.rules_in(world, eks) == before


@pytest.mark.parametrize("text", ["2020-01-01T00:00:00Z", "soon", "", "0001-01-01T00:00:00+05:00"])
def test_a_tag_written_by_hand_does_not_end_a_permanent_rule(world, text):
    world.apply("web", ingress(tcp(22)))
    world.converge()
    before = console.rules(world, "web")
    world.client.create_tags(Resources=list(before.values()), Tags=[{"Key": TAG, "Value": text}])
    world.run(65)
    assert (ends(world, world.group_id("web")), console.rules(world, "web")) == ({22: None}, before)


def test_the_tag_ends_an_address_whose_set_and_status_are_both_gone(world):
    world.apply_set("vpn", {"cidr": "192.0.2.7/32", "expiresAt": SOON}, "192.0.2.8/32")
    world.apply("web", ingress(from_sets(22, "vpn")))
    world.converge()
    world.delete_set("vpn")
    lose_statuses(world)
    world.run(599 - world.now)
    assert len(console.lines(world, "web")) == 2
    world.run(3)
    assert console.lines(world, "web") == {"in tcp 22 192.0.2.8/32"}
