"""Every mishap at every call of a create, an edit and a deletion, with and without lag."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import pytest

from tests.support.builders.specs import OFFICE, ingress, tags, tcp
from tests.support.fault_matrix import at_each_call
from tests.support.world import Mishap, World, console

LAG = 3
WINDOW = 6
DESCRIBED = {"ipRanges": [{"cidrIP": OFFICE, "description": "office"}]}
FIRST = ingress(tcp(22), tcp(80)) | tags(team="shop", old="yes")
SECOND = ingress(tcp(22, **DESCRIBED), tcp(80) | {"toPort": 81}) | tags(team="shop", new="yes")
REFERRER = ingress(tcp(22), tcp(5432, userIDGroupPairs=[{"groupRef": {"from": {"name": "web"}}}]))


class Scenario(NamedTuple):
    before: dict[str, dict]
    act: Callable
    check: Callable  # given the world and what `act` returned


def assert_one_group(world, name, lines, **own_tags):
    assert console.group_ids(world) == [world.group_id(name)]
    rules = console.rules(world, name)
    assert set(rules) == lines
    reported = {each["securityGroupRuleID"] for each in world.status(name)["rules"]}
    assert reported == set(rules.values())
    found = console.group(world, name).tags
    assert {key: found[key] for key in found if "/" not in key and key != "Name"} == own_tags
    assert "intent" not in world.status(name)
    assert world.get(name)["metadata"]["finalizers"] == ["sg-operator.dev/finalizer"]


def create(world):
    world.apply("web", FIRST)


def created(world, _):
    lines = {f"in tcp 22 {OFFICE}", f"in tcp 80 {OFFICE}"}
    assert_one_group(world, "web", lines, team="shop", old="yes")
    assert world.reason("web") == "Synced"


def edit(world):
    world.apply("web", SECOND)
    gaps = console.gaps(world, "web", f"in tcp 80 {OFFICE}", f"in tcp 80..81 {OFFICE}")
    return gaps, console.rules(world, "web")[f"in tcp 22 {OFFICE}"]


def edited(world, noted):
    gaps, rule_id = noted
    ssh = f"in tcp 22 {OFFICE} (office)"
    assert_one_group(world, "web", {ssh, f"in tcp 80..81 {OFFICE}"}, team="shop", new="yes")
    assert console.rules(world, "web")[ssh] == rule_id
    assert gaps == []
    assert world.reason("web") == "Synced"


def delete(world):
    world.delete("web")


def deleted(world, _):
    assert world.get("web") is None
    assert console.groups(world) == []


def only_the_referrer_is_left(world, _):
    assert world.get("web") is None
    assert_one_group(world, "db", {f"in tcp 22 {OFFICE}"})
    assert world.reason("db") == "ReferenceNotFound"


SCENARIOS = {
    "create": Scenario({}, create, created),
    "edit": Scenario({"web": FIRST}, edit, edited),
    "delete": Scenario({"web": {}}, delete, deleted),
    "delete a peer": Scenario({"web": {}, "db": REFERRER}, delete, only_the_referrer_is_left),
}


def play(scenario, lag, mishap=None, position=0):
    """Return the names of the calls from the user's action to its result."""
    with World(consistency_window=WINDOW) as world:
        for name, spec in scenario.before.items():
            world.apply(name, spec)
            world.converge()
        world.run(WINDOW + 1)
        world.lag(lag)

        start = len(world.calls)
        trap = mishap and world.inject(mishap, skip=position)
        noted = scenario.act(world)
        world.run_until(lambda: not world.get("web") or world.reason("web") == "Synced")
        world.run(1)  # for events, and for a referrer to follow
        calls = [each.name for each in world.calls[start:]]

        world.settle(quiet=31)
        assert not trap or trap.hits == 1
        scenario.check(world, noted)
        return calls


@cache
def clean_calls(scenario, lag):
    return play(SCENARIOS[scenario], lag)


@pytest.mark.parametrize("mishap", Mishap, ids=lambda each: each.value)
@pytest.mark.parametrize("lag", [0, LAG], ids=["no lag", "lag"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_mishap_at_any_call_changes_nothing_in_the_end(scenario, lag, mishap):
    at_each_call(clean_calls(scenario, lag), mishap, partial(play, SCENARIOS[scenario], lag))


def test_the_scenarios_reach_every_kind_of_write():
    assert {name for scenario in SCENARIOS for name in clean_calls(scenario, 0)} >= {
        "CreateSecurityGroup",
        "AuthorizeSecurityGroupIngress",
        "UpdateSecurityGroupRuleDescriptionsIngress",
        "RevokeSecurityGroupIngress",
        "RevokeSecurityGroupEgress",
        "CreateTags",
        "DeleteTags",
        "DeleteSecurityGroup",
        "PATCH securitygroups",
        "PATCH status",
        "POST events",
    }
