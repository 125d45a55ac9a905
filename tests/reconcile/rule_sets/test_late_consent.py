"""A rule set that is refused until the group's object changes loses no traffic at that moment."""

from tests.support.builders.legacy import inbound
from tests.support.builders.specs import OFFICE, ingress, ref, tcp
from tests.support.world import console
from tests.support.world.restores import lose_statuses

HTTPS = f"in tcp 443 {OFFICE}"


def assert_never_cut(world, group_id):
    before = console.rules_in(world, group_id)[HTTPS]
    world.run(400)
    assert console.rules_in(world, group_id).get(HTTPS) == before


def test_one_edit_grants_consent_and_drops_the_owners_copy(world):
    world.apply("web", ingress(tcp(443)))
    world.apply_rules("https", ref("web", namespace="default"), ingress(tcp(443)), namespace="team")
    world.wait_for_rules("https", "PolicyViolation", "team")
    world.run(400)
    world.apply("web", {"acceptRulesFrom": ["team"]})
    assert_never_cut(world, world.group_id("web"))


def test_an_adoption_spares_the_rule_of_a_rule_set_that_names_the_object(world):
    group_id = world.ec2.seed_group("legacy", rules=[inbound(443)]).id
    world.apply_rules("https", ref("web"), ingress(tcp(443)))
    world.wait_for_rules("https", "ReferenceNotFound")
    world.apply("web", {"mode": "Enforce", "adopt": {"groupID": group_id}} | ingress())
    assert_never_cut(world, group_id)


def test_a_handover_spares_the_rule_of_the_new_clusters_rule_set(world):
    world.apply("web", {"deletionPolicy": "Retain"})
    world.apply_rules("https", ref("web"), ingress(tcp(443)))
    world.converge()
    group_id, green = world.group_id("web"), world.new_cluster()
    world.add_operator(api=green, cluster_name="green")
    spec = {"target": {"groupID": group_id}} | ingress(tcp(443))
    green.apply(("default", "https"), spec, kind="SecurityGroupRuleSet")
    world.run(400)

    adopt = {"groupID": group_id, "from": "test/default/web"}
    green.apply(("default", "web"), {"mode": "Enforce", "adopt": adopt} | ingress())
    assert_never_cut(world, group_id)
    assert world.ec2.group(group_id).tags["sg-operator.dev/cluster"] == "green"


def test_a_rule_set_whose_new_target_refuses_it_still_drops_rules_from_the_old_one(world, eks):
    world.apply("web", namespace="team")
    world.apply_rules("https", eks.id, ingress(tcp(443), tcp(80)))
    world.converge()
    world.apply_rules("https", ref("web", namespace="team"), ingress(tcp(443), tcp(8080)))
    assert "acceptRulesFrom" in world.wait_for_rules("https", "PolicyViolation")
    world.settle()
    assert console.makers(world, eks.id) == {443: "https"}
    assert f"ingress tcp 443 from {OFFICE}" in world.wait_for_rules("https", "PolicyViolation")


def test_a_restored_rule_set_drops_rules_from_a_target_that_it_has_left(world, eks):
    world.apply("web", namespace="team")
    world.apply_rules("https", eks.id, ingress(tcp(443), tcp(80)))
    world.converge()
    world.apply_rules("https", ref("web", namespace="team"), ingress(tcp(443)))
    lose_statuses(world)
    world.settle()
    assert console.makers(world, eks.id) == {443: "https"}
