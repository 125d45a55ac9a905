"""What `plan` says when several objects change one group, and so take turns."""

import pytest

from tests.support.builders.manifests import address_set, group, rule_set
from tests.support.builders.specs import from_sets, ingress, ref, tcp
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
