"""Histories in which a preview or the sweep is wrong if it decides apart from Enforce.

Each rest compares them with Enforce; each test adds the outcome that it expects.
"""

from tests.promises.specs import Allow

OFFICE = "10.0.0.0/24"


def peers_of(scenario, name):
    return {each.peer for each in scenario.group_of(name).permissions}


def test_plan_does_not_hold_a_hand_made_rule_once_an_adoption_is_complete(make_scenario):
    scenario = make_scenario()
    scenario.create_foreign_group("shared")
    scenario.adopt("a", "shared", rules=[Allow("tcp 80-81", OFFICE)])
    scenario.rest()
    scenario.apply("a", [Allow("tcp 80-81", OFFICE), Allow("tcp 83", "ref missing")], observe=True)
    scenario.add_rule_by_hand("a", Allow("tcp 83", "10.0.1.0/24"))
    scenario.rest()
    assert peers_of(scenario, "a") == {OFFICE}


def test_observe_holds_a_declared_rule_that_could_not_be_tagged(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [])
    scenario.rest()
    scenario.deny("CreateTags")
    scenario.add_rule_by_hand("a", Allow("tcp 80", OFFICE))
    scenario.apply("a", [Allow("tcp 80", OFFICE)])
    scenario.run(3)
    scenario.apply("a", [Allow("tcp 80", "ref missing")], observe=True)
    scenario.rest()
    assert peers_of(scenario, "a") == {OFFICE}


def test_the_sweep_sees_that_an_observed_name_means_a_new_group(make_scenario):
    scenario = make_scenario()
    scenario.create_foreign_group("shared")
    scenario.apply("a", [])
    scenario.rest()
    scenario.apply("a", [Allow("tcp 80", "name shared")], observe=True)
    scenario.run(3)
    scenario.delete_group_by_hand("shared")
    scenario.create_foreign_group("shared")
    scenario.rest()
    assert peers_of(scenario, "a") == {scenario.find_group("shared").id}


def test_plan_foretells_nothing_for_a_restored_group_that_its_class_keeps_out(make_scenario):
    scenario = make_scenario(classes=True)
    scenario.apply_class("default")
    scenario.apply("other/d", [Allow("tcp 80", OFFICE)])
    scenario.run(3)
    scenario.apply_class("default", exclusive=True)
    scenario.restore(with_status=False)
    scenario.apply_class("default", exclusive=True, tags={"team": "x"})
    scenario.apply("other/d", [])
    scenario.apply("a", [Allow("tcp 80", "ref other/d")])
    scenario.rest()
    assert "team" not in scenario.group_of("other/d").tags
    assert (peers_of(scenario, "other/d"), peers_of(scenario, "a")) == ({OFFICE}, set())


def test_observe_foretells_the_expiry_in_an_object_that_is_refused(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [Allow("tcp 80", OFFICE, until=9)])
    scenario.run(3)
    scenario.apply("a", observe=True, invalid=True)
    scenario.rest()
    assert not peers_of(scenario, "a")


def test_plan_foretells_a_deletion_that_the_same_change_unblocks(make_scenario):
    scenario = make_scenario()
    scenario.apply("b", [])
    scenario.run(3)
    scenario.apply("a", [Allow("tcp 80", "id b")])
    scenario.run(3)
    scenario.restore(with_status=False, late="a")
    scenario.delete("b")
    scenario.rest([("apply", "a", {"rules": []})])
    assert scenario.compared_plans == 1
    assert not scenario.group_of("b")


def test_observe_knows_that_a_prefix_list_does_not_exist(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [Allow("tcp 80", OFFICE)])
    scenario.run(3)
    scenario.apply("a", [Allow("tcp 80", "list 9")], observe=True)
    scenario.rest()
    assert "pendingChanges" not in scenario.status_of("a")
    assert peers_of(scenario, "a") == {OFFICE}


def test_plan_holds_a_rule_for_an_unknown_id_that_a_class_refuses(make_scenario):
    scenario = make_scenario(classes=True)
    scenario.apply_class("default")
    scenario.apply("other/d", [Allow("tcp 80", OFFICE)])
    scenario.run(3)
    scenario.apply("other/d", [Allow("tcp 80", "id missing")])
    scenario.rest([("apply_class", "default", {"exclusive": True}), ("resume", "other/d", {})])
    assert peers_of(scenario, "other/d") == {OFFICE}


def test_plan_foretells_a_move_that_unblocks_the_deletion_of_the_new_target(make_scenario):
    scenario = make_scenario()
    scenario.create_foreign_group("eks")
    scenario.apply("a", [])
    scenario.run(3)
    scenario.apply("r", [Allow("tcp 80", "id a"), Allow("tcp 83", OFFICE)], target="name eks")
    scenario.run(3)
    scenario.delete("a")
    scenario.apply("b", [])
    scenario.rest([("apply", "r", {"target": "id a"})])
    assert scenario.compared_plans == 1
    assert not scenario.group_of("a")


def test_plan_knows_that_a_class_blocks_the_deletion_of_a_restored_rule_set(make_scenario):
    scenario = make_scenario(classes=True)
    scenario.apply_class("default")
    scenario.apply("a", [], accepts=True)
    scenario.apply("other/t", [Allow("tcp 80", OFFICE)], target="ref a")
    scenario.run(3)
    scenario.apply_class("default", exclusive=True)
    scenario.restore(with_status=False)
    scenario.rest([("delete", "other/t", {})])
    assert scenario.compared_plans == 1
    assert peers_of(scenario, "a") == {OFFICE}
