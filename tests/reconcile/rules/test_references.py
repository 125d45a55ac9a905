"""groupRef, groupSelector and groupName: what they resolve to, and when they are looked at."""

from itertools import permutations

import pytest

from tests.support.builders.links import allowing, foreign_group, revoke_by_hand, rule, rules_of
from tests.support.builders.specs import OFFICE, ref, selector
from tests.support.world import NAMESPACE

WEB = {"tier": "web"}


def peers_of(world, name):
    """The objects that a group's rules name. Any other peer stands as EC2 gives it."""
    names = {body["status"].get("id"): key[1] for key, body in world.api.objects.items()}
    return {names.get(form[1], form[1]) for form in rules_of(world, name)}


def lose_objects(world):
    """As when the cluster is rebuilt: the objects vanish, and nothing is finalized."""
    world.operator.stop()
    world.api.objects.clear()
    world.restart()


# groupRef


@pytest.mark.parametrize("order", [*permutations("abc")], ids="".join)
def test_a_cycle_converges_in_any_order(world, order):
    following = {"a": "b", "b": "c", "c": "a"}
    for name in order:
        world.apply(name, allowing(80, ref(following[name])))
        world.run(5)
    world.converge()

    assert {name: peers_of(world, name) for name in order} == {"a": {"b"}, "b": {"c"}, "c": {"a"}}
    assert len(world.faults.calls("CreateSecurityGroup")) == 3


def test_a_reference_works_for_egress_and_carries_its_description(world):
    world.apply("web", {"egressRules": [rule(5432, ref("db") | {"description": "queries"})]})
    world.apply("db")
    world.converge()

    db = world.group_id("db")
    assert set(rules_of(world, "web")) == {(5432, db, "out")}
    (observed,) = world.status("web")["rules"]
    assert (observed["referencedGroupID"], observed["description"]) == (db, "queries")


def test_every_way_to_name_the_group_itself_is_the_same_rule(world):
    world.apply("ring", {"name": "Ring"} | allowing(7946, {}), labels=WEB)
    world.converge()
    assert peers_of(world, "ring") == {"ring"}
    mark = world.faults.mark()

    ways = [ref("ring"), ref("ring", namespace=NAMESPACE), selector(**WEB), {"groupName": "rING"}]
    for pairs in (*([each] for each in ways), [{"groupID": world.group_id("ring")}, *ways]):
        world.apply("ring", {"name": "Ring"} | allowing(7946, *pairs))
        world.converge()
    assert world.faults.writes(since=mark) == []


@pytest.mark.parametrize("pair", [ref("ring"), selector(**WEB), {"groupName": "ring"}])
def test_a_new_group_can_name_itself(world, pair):
    world.apply("ring", {"name": "ring"} | allowing(7946, pair), labels=WEB)
    world.converge(within=5)
    assert peers_of(world, "ring") == {"ring"}


def test_a_reference_looks_in_its_own_namespace_unless_it_names_another(world):
    world.apply("web", namespace="shop")
    world.apply(
        "db", {"ingressRules": [rule(1, ref("web")), rule(2, ref("web", namespace="shop"))]}
    )
    world.settle()
    theirs = world.group_id("web", "shop")
    assert f"{NAMESPACE}/web" in world.wait_for("db", "ReferenceNotFound")
    assert set(rules_of(world, "db")) == {(2, theirs)}

    world.apply("web")
    world.converge()
    assert set(rules_of(world, "db")) == {(1, world.group_id("web")), (2, theirs)}


def test_a_namesake_in_another_namespace_is_not_the_group_itself(world):
    world.apply("web", namespace="shop")
    world.apply("web", allowing(80, ref("web", namespace="shop")))
    world.converge()
    assert set(rules_of(world, "web")) == {(80, world.group_id("web", "shop"))}


@pytest.mark.parametrize("pair", [ref("web"), selector(**WEB), {"groupName": "web"}])
def test_a_peer_that_is_created_again_is_followed(world, pair):
    world.apply("web", {"name": "web"}, labels=WEB)
    world.apply("db", allowing(5432, pair))
    world.settle()
    lost = world.group_id("web")

    revoke_by_hand(world, world.group_id("db"), 5432, lost)
    world.client.delete_security_group(GroupId=lost)
    world.run_until(lambda: world.group_id("web") not in (lost, None))
    world.run(5)

    assert (world.reason("db"), peers_of(world, "db")) == ("Synced", {"web"})


# References that do not resolve


@pytest.mark.parametrize("pair", [ref("absent"), {"groupName": "absent"}])
def test_an_unresolved_reference_blocks_only_its_own_rule(world, pair):
    world.apply("web")
    world.apply("db", {"ingressRules": [rule(22, OFFICE), rule(5432, ref("web"), pair, OFFICE)]})
    world.settle()

    message = world.wait_for("db", "ReferenceNotFound")
    assert "absent" in message
    assert "spec.ingressRules[1].userIDGroupPairs[1]" in message
    others = {(22, OFFICE), (5432, OFFICE), (5432, world.group_id("web"))}
    assert set(rules_of(world, "db")) == others


def test_a_reference_to_an_object_without_a_group_holds_the_rules_that_it_may_replace(world):
    world.apply("db", {"ingressRules": [rule(22, OFFICE), rule(5432, OFFICE)]})
    world.converge()
    held = rules_of(world, "db")[5432, OFFICE]

    with world.faults.deny("CreateSecurityGroup"):
        world.apply("web", labels=WEB)
        world.apply("db", allowing(5432, ref("web")))
        world.run(60)
        world.restart()
        world.run(60)
        assert rules_of(world, "db") == {(5432, OFFICE): held}
        message = world.wait_for("db", "ReferenceNotFound")
        assert "has no group yet" in message
        assert "Held" in message
        assert OFFICE in message

    open_ports = []
    world.after_write.append(lambda _: open_ports.append(bool(rules_of(world, "db"))))
    world.converge()
    assert peers_of(world, "db") == {"web"}
    assert set(open_ports) == {True}


def test_a_mistyped_reference_keeps_the_old_rule_until_it_is_taken_out(world):
    world.apply("web")
    world.apply("db", allowing(5432, ref("web")))
    world.converge()
    before = rules_of(world, "db")

    world.apply("db", allowing(5432, ref("wbe")))
    world.settle()
    assert (world.reason("db"), rules_of(world, "db")) == ("ReferenceNotFound", before)

    world.apply("db")
    world.converge()
    assert rules_of(world, "db") == {}


# groupSelector


def expression(operator, *values):
    requirement = {"key": "tier", "operator": operator} | ({"values": values} if values else {})
    return {"matchExpressions": [requirement]}


@pytest.mark.parametrize(
    ("written", "selected"),
    [
        ({"matchLabels": WEB}, {"web", "canary"}),
        ({"matchLabels": WEB | {"track": "canary"}}, {"canary"}),
        ({"matchLabels": {"tier": ""}}, {"blank"}),
        (expression("In", "web", "batch"), {"web", "canary", "batch"}),
        (expression("NotIn", "web", ""), {"batch", "plain", "db"}),
        (expression("Exists"), {"web", "canary", "batch", "blank"}),
        (expression("DoesNotExist"), {"plain", "db"}),
        (expression("Exists") | {"matchLabels": {"track": "canary"}}, {"canary"}),
        ({"matchLabels": WEB, "namespace": "shop"}, {"elsewhere"}),
        ({"matchLabels": {"tier": "none"}}, set()),
        ({"matchLabels": WEB, "namespace": "empty"}, set()),
    ],
)
def test_a_selector_allows_exactly_the_objects_that_it_matches(world, written, selected):
    world.apply("db", allowing(5432, {"groupSelector": written}))
    world.apply("web", labels=WEB)
    world.apply("canary", labels=WEB | {"track": "canary"})
    world.apply("batch", labels={"tier": "batch"})
    world.apply("blank", labels={"tier": ""})
    world.apply("plain")
    world.apply("elsewhere", labels=WEB, namespace="shop")
    world.run(10)

    assert (world.reason("db"), peers_of(world, "db")) == ("Synced", selected)


def test_a_label_change_concerns_only_that_peers_rule(world):
    world.apply("db", allowing(5432, selector(**WEB)))
    world.apply("blue", labels=WEB)
    world.apply("green")
    world.settle()
    blue = rules_of(world, "db")

    world.apply("green", labels=WEB)
    world.settle()
    assert peers_of(world, "db") == {"blue", "green"}
    world.apply("green", labels={"tier": "retired"})
    world.settle()
    assert rules_of(world, "db") == blue
    assert "DriftRepaired" not in {each["reason"] for each in world.events("db")}


def test_a_label_that_flips_often_is_not_taken_for_a_fight(make_world):
    world = make_world(drift_interval=3600)
    world.apply("db", allowing(5432, selector(**WEB)))
    for _ in range(4):
        for labels, selected in ((WEB, {"web"}), ({}, set())):
            world.apply("web", labels=labels)
            world.run(5)
            assert (world.reason("db"), peers_of(world, "db")) == ("Synced", selected)


def test_a_peer_named_twice_keeps_its_rule_when_one_way_ends(world):
    world.apply("web", labels=WEB)
    world.apply("db", allowing(5432, selector(**WEB), ref("web")))
    world.converge()
    assert peers_of(world, "db") == {"web"}
    mark = world.faults.mark()

    world.apply("web", labels={})
    world.settle()
    assert world.faults.writes(since=mark) == []


@pytest.mark.parametrize("pair", [selector(**WEB), ref("web")])
def test_a_rule_stays_while_its_peer_is_yet_to_be_restored(world, pair):
    world.apply("web", labels=WEB)
    world.apply("db", allowing(5432, pair))
    world.settle()
    mark = world.faults.mark()

    lose_objects(world)
    world.apply("db", allowing(5432, pair))
    world.run(600)
    assert world.reason("db") == "ReferenceNotFound"
    world.apply("web", labels=WEB)
    world.settle()

    assert (world.reason("db"), peers_of(world, "db")) == ("Synced", {"web"})
    assert world.faults.writes(since=mark) == []


@pytest.mark.parametrize("ending", ["restored with other labels", "untagged"])
def test_a_rule_kept_for_a_restore_goes_once_its_peer_cannot_match(world, ending):
    world.apply("web", labels=WEB)
    world.apply("db", allowing(5432, selector(**WEB)))
    world.settle()
    web = world.group_id("web")
    lose_objects(world)
    world.apply("db", allowing(5432, selector(**WEB)))
    world.settle()
    assert peers_of(world, "db") == {web}

    if ending == "untagged":
        world.client.delete_tags(Resources=[web], Tags=[{"Key": "sg-operator.dev/cluster"}])
    else:
        world.apply("web", labels={"tier": "batch"})
    world.settle()
    assert (world.reason("db"), peers_of(world, "db")) == ("Synced", set())


# groupName


def test_a_name_is_looked_up_in_the_groups_own_vpc(world):
    """aws-controllers-k8s/community#1807."""
    vpc = world.ec2.seed_vpc()
    foreign_group(world, "bastion")
    bastion = foreign_group(world, "bastion", VpcId=vpc)
    world.apply("db", {"vpcID": vpc} | allowing(22, {"groupName": "bastion"}))
    world.converge()

    assert peers_of(world, "db") == {bastion}


@pytest.mark.parametrize(
    ("written", "actual", "lookalike"),
    [
        ("BASTION", "Bastion", "Bastian"),
        ("web*", "web*", "webs"),
        ("a,b", "a,b", "a"),
        ("R&D [eu] {1}; $x=(y)+!#@", "R&D [eu] {1}; $x=(y)+!#@", "R&D [us] {1}; $x=(y)+!#@"),
    ],
)
def test_a_name_is_text_in_any_case_and_never_a_pattern(world, written, actual, lookalike):
    foreign_group(world, lookalike)
    world.apply("db", allowing(22, {"groupName": written}))
    assert written in world.wait_for("db", "ReferenceNotFound")
    assert peers_of(world, "db") == set()

    peer = foreign_group(world, actual)
    world.converge()
    assert peers_of(world, "db") == {peer}


def test_a_foreign_group_that_is_replaced_is_followed_by_name(world):
    first = foreign_group(world, "bastion")
    world.apply("db", allowing(22, {"groupName": "bastion"}))
    world.settle()

    revoke_by_hand(world, world.group_id("db"), 22, first)
    world.client.delete_security_group(GroupId=first)
    second = foreign_group(world, "bastion")
    world.settle()
    assert (world.reason("db"), peers_of(world, "db")) == ("Synced", {second})


def test_a_failed_lookup_of_a_name_removes_nothing(world):
    foreign_group(world, "bastion")
    world.apply("db", allowing(22, {"groupName": "bastion"}))
    world.converge()
    mark = world.faults.mark()

    with world.faults.deny("DescribeSecurityGroups", when=lambda c: c.mentions("group-name")):
        world.restart()
        world.apply(
            "db",
            {"tags": [{"key": "team", "value": "shop"}]} | allowing(22, {"groupName": "bastion"}),
        )
        world.wait_for("db", "AccessDenied")
    world.converge()
    assert [each.action for each in world.faults.writes(since=mark)] == ["CreateTags"]


# Waking and resting


@pytest.mark.parametrize("pair", [ref("web"), selector(**WEB), {"groupName": "Web"}])
def test_a_referrer_is_woken_by_its_peer_and_not_by_a_timer(make_world, pair):
    world = make_world(drift_interval=86400)
    world.apply("db", allowing(5432, pair))
    world.run(600)  # retries are now at least half a minute apart
    if world.reason("db") != "Synced":
        calls = len(world.calls)
        world.run_until(lambda: len(world.calls) > calls)
        world.run(2)  # and one has just passed

    world.apply("web", {"name": "web"}, labels=WEB)
    world.run(5)
    assert (world.reason("db"), peers_of(world, "db")) == ("Synced", {"web"})


def test_a_peers_other_changes_wake_nobody(make_world):
    world = make_world(drift_interval=86400)
    world.apply("web", labels=WEB)
    world.apply("db", allowing(5432, ref("web"), selector(**WEB)))
    world.settle()
    mark = world.faults.mark()

    world.apply("web", allowing(443, OFFICE))
    world.apply("batch", labels={"tier": "batch"})
    world.settle()
    db = world.group_id("db")
    assert [each for each in world.faults.calls(since=mark) if each.mentions(db)] == []


def test_references_cause_no_churn_across_sweeps_and_a_restart(world):
    bastion = foreign_group(world, "Bastion")
    world.apply("web", allowing(80, ref("db"), ref("web")), labels=WEB)
    world.apply("audit", namespace="ops")
    pairs = selector(**WEB), selector(tier="none"), ref("audit", namespace="ops")
    world.apply("db", allowing(5432, *pairs, {"groupName": "bastion"}))
    world.apply("waiting", allowing(80, ref("absent"), {"groupName": "absent"}))
    world.settle()
    assert peers_of(world, "db") == {"web", "audit", bastion}
    mark, writes = world.faults.mark(), len(world.api.writes)

    world.run(400)
    world.restart()
    world.run(400)
    assert world.faults.writes(since=mark) == []
    assert world.api.writes[writes:] == []
