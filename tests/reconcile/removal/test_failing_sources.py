"""A source that fails keeps exactly the rules that it gave, and shelters no other."""

import pytest

from tests.support.builders.specs import (
    MISSING_GROUP,
    OFFICE,
    from_groups,
    from_sets,
    ingress,
    ranges,
    ref,
    rule,
    selector,
    tagged,
    tcp,
)
from tests.support.world import console

ANYWHERE = "in tcp 22 0.0.0.0/0"
SSH = tcp(22, **ranges("0.0.0.0/0"))
DANGLING = {
    "groupRef": {"userIDGroupPairs": [ref("missing")]},
    "groupName": {"userIDGroupPairs": [{"groupName": "missing"}]},
    "groupTags": {"userIDGroupPairs": [tagged(role="missing")]},
    "groupID": {"userIDGroupPairs": [{"groupID": MISSING_GROUP}]},
    "set": {"addressSets": [{"name": "missing"}]},
    "prefixListName": {"prefixListIDs": [{"prefixListName": "missing"}]},
    "prefixListID": {"prefixListIDs": [{"prefixListID": "pl-0123456789abcdef0"}]},
}
each_dangling_peer = pytest.mark.parametrize("peer", DANGLING.values(), ids=DANGLING)


def test_a_reference_to_a_deleted_object_holds_no_later_removal(world):
    admin = rule("all", userIDGroupPairs=[ref("ops")])
    world.apply("ops")
    world.apply("web", ingress(admin, SSH))
    world.converge()
    world.delete("ops")
    world.run(60)

    world.apply("web", ingress(admin))
    world.run(2)
    assert console.lines(world, "web") == set()


@each_dangling_peer
@pytest.mark.parametrize("traffic", [("all",), ("tcp", 22, 22)], ids=["all", "same"])
@pytest.mark.parametrize("restart", [False, True])
def test_a_peer_that_never_resolved_holds_no_later_removal(world, peer, traffic, restart):
    dangling = rule(*traffic, **peer)
    world.apply("web", ingress(SSH, dangling))
    world.wait_for("web", "ReferenceNotFound")
    if restart:
        world.restart()

    world.apply("web", ingress(dangling))
    world.run(2)
    assert console.lines(world, "web") == set()


@each_dangling_peer
def test_a_replacement_that_does_not_resolve_holds_what_went_when_it_came(world, peer):
    later, replacement = tcp(23), rule("tcp", 22, 23, **peer)
    world.apply("web", ingress(SSH, later))
    world.converge()
    world.apply("web", ingress(replacement, later))
    world.run(2)
    world.restart()

    world.apply("web", ingress(replacement))
    world.run(3600)
    assert console.lines(world, "web") == {ANYWHERE}
    assert "Keeping ingress tcp 22 from 0.0.0.0/0" in world.message("web")
    assert world.status("web")["overdueRuleCount"] == 1

    world.apply("web")
    world.converge()
    assert (console.lines(world, "web"), world.status("web").get("overdueRuleCount")) == (
        set(),
        None,
    )


def test_a_hold_passes_to_the_next_try_at_a_replacement(world):
    world.apply_set("office", "0.0.0.0/0")
    world.apply("web", ingress(SSH))
    world.converge()
    before = console.rules(world, "web")
    for name in ("offcie", "ofice", "office"):
        world.apply("web", ingress(from_sets(22, name)))
        world.run(65)
    assert (world.reason("web"), console.rules(world, "web")) == ("Synced", before)


def test_a_removal_that_the_brake_delays_is_not_held_for_a_later_typo(make_world):
    world = make_world(removal_budget=5)
    world.apply("web", ingress(SSH))
    world.converge()
    world.apply("web")
    world.run(2)
    world.apply("web", ingress(from_sets(22, "offcie")))
    world.run(20)
    assert console.lines(world, "web") == set()


@pytest.mark.parametrize("seconds_between", [0, 60])
@pytest.mark.parametrize("kind", ["group", "rule set"])
def test_a_missing_set_keeps_its_own_addresses_and_no_other(world, eks, kind, seconds_between):
    spec = ingress(from_sets(22, "staff", "partner"))
    world.apply_set("staff", "198.51.100.1/32", "198.51.100.2/32")
    world.apply_set("partner", "203.0.113.0/24")
    world.apply("web", spec) if kind == "group" else world.apply_rules("web", eks, spec)
    world.converge()
    group_id = world.group_id("web") if kind == "group" else eks

    world.delete_set("partner")
    world.run(seconds_between)
    world.apply_set("staff", "198.51.100.1/32")
    world.run(2)
    staying = {"in tcp 22 198.51.100.1/32", "in tcp 22 203.0.113.0/24"}
    assert set(console.rules_in(world, group_id)) == staying
    world.restart()
    world.run(3600)
    assert set(console.rules_in(world, group_id)) == staying


def test_a_rule_that_is_widened_by_hand_is_not_kept_for_its_missing_set(world):
    world.apply_set("partner", "203.0.113.0/24")
    world.apply("web", ingress(from_sets(22, "partner")))
    world.converge()
    world.delete_set("partner")
    world.run(400)

    (rule_id,) = console.rules(world, "web").values()
    widened = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIpv4": "0.0.0.0/0"}
    world.client.modify_security_group_rules(
        GroupId=world.group_id("web"),
        SecurityGroupRules=[{"SecurityGroupRuleId": rule_id, "SecurityGroupRule": widened}],
    )
    world.run(65)
    assert console.lines(world, "web") == set()


def test_a_read_that_hides_a_rule_does_not_lose_its_source(world):
    world.apply_set("partner", "203.0.113.0/24")
    world.apply("web", ingress(tcp(443)))
    world.run(60)
    world.lag(20)
    world.apply("web", ingress(tcp(443), from_sets(22, "partner")))
    world.converge()
    world.restart()
    world.delete_set("partner")
    world.run(400)
    assert "in tcp 22 203.0.113.0/24" in console.lines(world, "web")


def test_a_rule_set_that_moves_leaves_behind_only_what_its_missing_set_gave(world, eks):
    spec, new = ingress(tcp(22), from_sets(22, "partner")), world.ec2.seed_group("new").id
    world.apply_set("partner", "203.0.113.0/24")
    world.apply_rules("ssh", eks, spec)
    world.converge()
    world.delete_set("partner")
    world.run(60)

    world.apply_rules("ssh", new, spec)
    world.run(400)
    assert set(console.rules_in(world, eks)) == {"in tcp 22 203.0.113.0/24"}
    world.apply_set("partner", "203.0.113.0/24")
    world.converge()
    assert (len(console.rules_in(world, eks)), len(console.rules_in(world, new))) == (0, 2)


def test_a_replacement_that_is_refused_and_then_fails_still_holds(make_world):
    world = make_world(ec2={"rule_quota": 1})
    world.apply_set("vpn", "2001:db8::/48", "192.0.2.0/24", "198.51.100.0/24")
    world.apply("web", ingress(SSH))
    world.converge()
    world.apply("web", ingress(from_sets(22, "vpn")))
    world.wait_for("web", "QuotaExceeded")
    world.delete_set("vpn")
    world.run(400)
    assert ANYWHERE in console.lines(world, "web")


@pytest.mark.parametrize("entry", [from_sets(22, "s"), from_groups(22, selector(tier="web"))])
def test_a_refused_entry_keeps_no_rule_that_its_source_has_dropped(world, entry):
    world.apply_set("s", OFFICE)
    world.apply("peer", labels={"tier": "web"})
    world.apply("db", ingress(entry))
    world.converge()
    world.apply("db", ingress(entry | {"expireAt": "soon"}))
    world.run(10)
    assert len(console.lines(world, "db")) == 1
    world.apply_set("s", "10.9.0.0/16")
    world.apply("peer", labels={"tier": "batch"})
    world.run(10)
    assert not console.lines(world, "db")


@pytest.mark.parametrize("is_from_set", [True, False])
def test_a_stale_read_after_a_crash_confuses_no_rule_with_a_missing_sets(world, is_from_set):
    world.apply_set("s", "10.9.0.0/16")
    world.apply("db", ingress(from_sets(22, "s")))
    world.run(400)
    world.lag(30)
    if is_from_set:
        world.apply_set("s", "10.9.0.0/16", OFFICE)
        world.run_until(lambda: len(console.lines(world, "db")) == 2)
    else:
        world.apply("db", ingress(from_sets(22, "s"), tcp(22)))
        world.run(2)
    world.operator.stop()
    world.apply("db", ingress(from_sets(22, "s")))
    world.delete_set("s")
    world.restart()
    world.run(900)
    assert (f"in tcp 22 {OFFICE}" in console.lines(world, "db")) == is_from_set
