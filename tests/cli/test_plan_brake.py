"""A budget that `plan` says is enough never trips the brake, in whichever order objects act."""

import pytest

from tests.support.builders.manifests import group, rule_set
from tests.support.builders.specs import from_groups, ingress, ref, selector, tcp
from tests.support.world.rollout import apply, plan

KEPT, OLD = group("kept"), group("old", ingress(tcp(1)))
SELECTING = group("kept", ingress(from_groups(1, selector(tier="old"))))
RULES = ingress(tcp(2), tcp(3))
ON_OLD = rule_set("r", ref("old"), RULES)
CHANGES = {
    "a reference goes too": ([group("kept", ingress(from_groups(1, ref("old")))), OLD], [KEPT], 2),
    "its rule set goes too": ([KEPT, OLD, ON_OLD], [KEPT], 5),
    "its rule set moves": ([KEPT, OLD, ON_OLD], [KEPT, rule_set("r", ref("kept"), RULES)], 5),
    "a selector stays": ([SELECTING, group("old", labels={"tier": "old"})], [SELECTING], 1),
}


@pytest.mark.parametrize(("base", "head", "cuts"), CHANGES.values(), ids=CHANGES)
def test_a_pruned_group_is_counted_as_if_it_went_last(world, base, head, cuts):
    apply(world, base)
    said = plan(world, base, head, "--removal-budget", str(cuts))
    assert said["brake"] == {"budget": cuts, "cuts": cuts, "trips": False}
    apply(world, head, removal_budget=cuts)
    world.run(200)
    left = [*world.api.objects.values(), *world.api.rule_sets.values()]
    assert [body["status"]["conditions"][0]["reason"] for body in left] == ["Synced"] * len(head)
