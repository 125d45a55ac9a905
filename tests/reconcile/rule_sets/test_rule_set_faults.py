"""Every mishap at every call of a rule set's create, edit, change of target and deletion."""

from functools import cache, partial

import pytest

from tests.support.builders.specs import OFFICE, ingress, rule, tcp
from tests.support.fault_matrix import at_each_call
from tests.support.strict_ec2 import Rule
from tests.support.world import NAMESPACE, Mishap, World, console

LAG, WINDOW = 3, 6
FIRST = ingress(tcp(22), tcp(80), tcp(443))
SECOND = ingress(tcp(22), rule("tcp", 80, 81))
# What the user does to the rule set "a", and then the makers of the rules in each group by port.
SCENARIOS = {
    "create": (lambda w, old, _: w.apply_rules("a", old, FIRST), {80: "a", 443: "b"}, {}),
    "edit": (lambda w, old, _: w.apply_rules("a", old, SECOND), {80: "a", 443: "b"}, {}),
    "move": (
        lambda w, _, new: w.apply_rules("a", new, FIRST),
        {443: "b"},
        dict.fromkeys([22, 80, 443], "a"),
    ),
    "delete": (lambda w, *_: w.delete_rules("a"), {443: "b"}, {}),
}


def play(scenario, lag, mishap=None, position=0):
    """Return the names of the calls from the user's action to its result."""
    act, *makers = SCENARIOS[scenario]
    with World(consistency_window=WINDOW) as world:
        old = world.ec2.seed_group("old", rules=[Rule("ingress", "tcp", 22, 22, OFFICE)])
        new = world.ec2.seed_group("new")
        for name, spec in [("a", FIRST), ("b", ingress(tcp(443)))][scenario == "create" :]:
            world.apply_rules(name, old.id, spec)
            world.converge()
        world.run(WINDOW + 1)
        world.lag(lag)
        common = console.rules_in(world, old.id)[f"in tcp 443 {OFFICE}"]

        def has_no_gap(_):
            ports = {*console.makers(world, old.id), *console.makers(world, new.id)}
            assert 80 in ports or scenario in ("create", "delete")
            assert console.rules_in(world, old.id)[f"in tcp 443 {OFFICE}"] == common

        world.after_write.append(has_no_gap)
        start, trap = len(world.calls), mishap and world.inject(mishap, skip=position)
        act(world, old.id, new.id)
        if scenario == "delete":
            world.run_until(lambda: (NAMESPACE, "a") not in world.api.rule_sets)
        else:
            world.wait_for_rules("a", "Synced")
        calls = [each.name for each in world.calls[start:]]
        world.settle(quiet=31)
        assert not trap or trap.hits == 1
        assert [console.makers(world, each.id) for each in (old, new)] == makers

        world.after_write.clear()
        for _, name in list(world.api.rule_sets):
            world.delete_rules(name)
        world.run_until(lambda: not world.api.rule_sets)
        assert [world.ec2.group(each.id) for each in (old, new)] == [old, new]
        return calls


clean_calls = cache(play)


@pytest.mark.parametrize("mishap", Mishap, ids=lambda each: each.value)
@pytest.mark.parametrize("lag", [0, LAG], ids=["no lag", "lag"])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_mishap_at_any_call_changes_nothing_in_the_end(scenario, lag, mishap):
    at_each_call(clean_calls(scenario, lag), mishap, partial(play, scenario, lag))
