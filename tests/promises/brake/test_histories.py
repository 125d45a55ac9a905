"""Histories that the brake's machine has found."""

from tests.promises.brake.scenario import Scenario
from tests.promises.judge.manifest import ready_of
from tests.promises.specs import Allow, key_of


def test_rules_that_a_lagging_read_hid_do_not_later_pass_for_drift():
    with Scenario(budget=4, lag=19, seed=5) as scenario:
        scenario.apply_set("x", {"10.0.1.0/24": None})
        scenario.apply("a", [])
        scenario.run(3)
        scenario.apply("a", [Allow("icmp", "2001:db8::/48"), Allow("tcp 81-82", "set x")])
        scenario.run(6)
        egress = [Allow("all", peer, direction="egress") for peer in ("set x", "10.0.1.0/24")]
        scenario.apply("b", [*egress, Allow("tcp 80-84", "10.0.0.0/25")])
        scenario.run(6)
        scenario.apply("b", [])
        ingress = [Allow("tcp 80-81", "0.0.0.0/0"), Allow("tcp 81-82", "2001:db8::/32")]
        scenario.apply("a", [*ingress, Allow("tcp 80", "set x", direction="egress")])
        scenario.run(3)
        scenario.apply("a", [])
        scenario.run(60)
        assert ready_of(scenario.api.objects[key_of("a")])["reason"] == "ApprovalRequired"
