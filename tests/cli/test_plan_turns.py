"""What `plan` says when several objects change one group, and so take turns."""

import pytest

from tests.support.builders.classes import class_manifest
from tests.support.builders.manifests import address_set, group, rule_set
from tests.support.builders.specs import from_sets, ingress, ranges, ref, tcp
from tests.support.world.rollout import apply, as_stored, plan, roll_out, run


def sharing(cidr, names):
    spec = ingress(from_sets(443, "vpn"))
    rule_sets = (rule_set(name, ref("web"), spec) for name in names if name != "web")
    return [address_set("vpn", cidr), group("web", spec if "web" in names else {}), *rule_sets]


@pytest.mark.parametrize("with_status", [False, True])
@pytest.mark.parametrize("names", [("r", "s"), ("web", "r"), ("web", "r", "s", "t")], ids="+".join)
def test_a_rule_that_all_its_sharers_drop_is_cut(world, names, with_status):
    apply(world, base := sharing("10.1.0.0/16", names))
    head = sharing("10.2.0.0/16", names)
    if with_status:
        base, head = as_stored(world, base), as_stored(world, head)
    reach = run(world, base, head, "reach", "10.1.0.5", "default/web", "--port", "443")
    said = roll_out(world, base, head)
    assert (reach.exit_code, said["brake"]["cuts"]) == (2, 1)
    assert not any(entry["handOver"] for entry in said["ruleSets"])


def test_a_forecast_that_does_not_settle_is_an_error(world, monkeypatch):
    apply(world, base := sharing("10.1.0.0/16", "rs"))
    monkeypatch.setattr("sg_operator.forecast.rules._MAX_ROUNDS", 0)
    said = plan(world, base, sharing("10.2.0.0/16", "rs"))
    assert said["result"] == "error"
    assert "this plan is not final" in said["findings"][0]["message"]


def test_rule_sets_that_take_turns_in_one_group_still_share_their_reads(make_world):
    def calls(count):
        world, names = make_world(), [f"g{number}" for number in range(count)]
        groups = [group("old"), *map(group, names)]
        specs = {name: ingress(tcp(port)) for port, name in enumerate(names, 1)}
        base = [*groups, *(rule_set(name, ref("old"), specs[name]) for name in names)]
        head = [*groups, *(rule_set(name, ref(name), specs[name]) for name in names)]
        apply(world, base)
        mark = world.faults.mark()
        assert run(world, base, head, "plan", key="counted").exit_code == 2
        return world.faults.mark() - mark

    assert 0 < calls(2) == calls(6)


@pytest.mark.parametrize("maker", ["the owner", "a rule set", "a pruned rule set"])
def test_a_rule_is_held_if_its_forbidden_replacement_may_go_first(world, maker):
    def files(guardrails, made, *cidrs):
        others = [group("web", made)]
        if maker != "the owner":
            is_pruned = maker == "a pruned rule set" and not made
            others = [group("web"), *([] if is_pruned else [rule_set("s", ref("web"), made)])]
        user = rule_set("r", ref("web"), ingress(from_sets(80, "v")))
        return [class_manifest("default", guardrails), address_set("v", *cidrs), user, *others]

    tight = {"guardrails": {"trustedCIDRs": ["10.0.0.0/8"]}}
    is_open, both = ingress(tcp(80, **ranges("0.0.0.0/0"))), ("0.0.0.0/0", "10.1.0.0/16")
    apply(world, files({}, is_open, "10.1.0.0/16"), classes=True)
    apply(world, base := files(tight, is_open, *both), classes=True)
    said = plan(world, base, files(tight, {}, "0.0.0.0/0"), "--classes")
    entries = (*said["groups"], *said["ruleSets"])
    assert [rule["peer"] for entry in entries for rule in entry["remove"]] == ["0.0.0.0/0"]
    assert [rule["peer"] for entry in entries for rule in entry["held"]] == ["10.1.0.0/16"]
