"""What docs/guides/migration.md says of objects that stay while their peer's object leaves."""

import pytest

from tests.support.world import console

BY_NAME = {"groupRef": {"from": {"name": "web"}}}
BY_LABEL = {"groupSelector": {"matchLabels": {"tier": "web"}}}


def open_to(pair):
    return {"ingressRules": [{"ipProtocol": "tcp", "fromPort": 5432, "userIDGroupPairs": [pair]}]}


def rule_ids(world):
    return [each.id for each in console.group(world, "db").rules if each.direction == "ingress"]


def leave(world, pair, pinned):
    world.apply("web", {"deletionPolicy": "Retain"}, labels={"tier": "web"})
    world.apply("db", open_to(pair))
    world.converge()
    before = rule_ids(world)
    assert len(before) == 1
    if pinned:
        world.apply("db", open_to({"groupID": world.group_id("web")}))
    world.delete("web")
    world.settle()
    return before


@pytest.mark.parametrize("pair", [BY_NAME, BY_LABEL], ids=["groupRef", "groupSelector"])
def test_a_peer_given_by_id_keeps_its_rule(world, pair):
    assert leave(world, pair, pinned=True) == rule_ids(world)
    assert world.reason("db") == "Synced"


def test_a_reference_left_behind_holds_its_rule(world):
    assert leave(world, BY_NAME, pinned=False) == rule_ids(world)
    assert world.reason("db") == "ReferenceNotFound"


def test_a_selector_left_behind_loses_its_rule(world):
    leave(world, BY_LABEL, pinned=False)
    assert rule_ids(world) == []
