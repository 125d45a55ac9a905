"""Histories that break a promise in an operator that is only slightly wrong.

The scenario's referee asserts the promises throughout; each test adds the outcome that it expects.
"""

from tests.promises.specs import Allow
from tests.promises.steps.stage import WINDOW
from tests.support.world.loop import LATENCY

OFFICE = "10.0.0.0/24"


def ports_of(scenario, name):
    return sorted((each.low, each.high) for each in scenario.group_of(name).permissions)


def make_reads_old(scenario, seconds):
    scenario.ec2.lag, scenario.ec2.staleness = seconds, lambda _: seconds


def test_a_rule_rewritten_twice_is_not_revoked_in_its_old_form(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [Allow("tcp 80-81", OFFICE)])
    scenario.rest()
    scenario.ec2.rule_quota = 1
    for service in ("tcp 81-82", "tcp 82-83"):
        scenario.apply("a", [Allow(service, OFFICE)])
        scenario.run(1)
    assert ports_of(scenario, "a") == [(82, 83)]
    make_reads_old(scenario, 10)
    scenario.restart()
    scenario.rest()
    assert ports_of(scenario, "a") == [(82, 83)]


def test_a_description_does_not_turn_a_rewritten_rule_back(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [Allow("tcp 80-81", OFFICE)])
    scenario.rest()
    scenario.ec2.rule_quota = 1
    scenario.apply("a", [Allow("tcp 81-82", OFFICE)])
    scenario.run(1)
    assert ports_of(scenario, "a") == [(81, 82)]
    make_reads_old(scenario, 10)
    scenario.restart()
    scenario.apply("a", [Allow("tcp 80-81", OFFICE, "back"), Allow("tcp 81-82", OFFICE)])
    scenario.rest()
    assert ports_of(scenario, "a") == [(80, 81), (81, 82)]


def test_a_read_sent_within_the_window_is_doubted_after_it(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [Allow("tcp 80-81", OFFICE)])
    scenario.rest()
    scenario.apply("a", [Allow("tcp 81-82", OFFICE)])
    scenario.world.run_until(lambda: ports_of(scenario, "a") == [(81, 82)])
    scenario.restart()
    scenario.run(1)
    scenario.world.operator.watch_delay = 0
    # The rules are read just in time to predate the revoke. Two additions then outlast the window.
    scenario.run(WINDOW - 1 - 3.5 * LATENCY)
    make_reads_old(scenario, WINDOW)
    unrelated = [Allow("udp 85", OFFICE), Allow("udp 85", OFFICE, direction="egress")]
    scenario.apply("a", [Allow("tcp 80-81", OFFICE), *unrelated])
    scenario.rest()
    assert ports_of(scenario, "a") == [(80, 81), (85, 85), (85, 85)]


def test_a_name_tag_that_the_spec_drops_is_reset_despite_a_stale_read(make_scenario):
    scenario = make_scenario()
    scenario.apply("a")
    scenario.rest()
    scenario.apply("a", tags={"Name": "x"})
    scenario.run(1)
    make_reads_old(scenario, 10)
    scenario.apply("a", tags={})
    scenario.rest()
    assert scenario.group_of("a").tags["Name"] == "k8s/test/default/a"


def test_a_rewritten_rule_is_held_in_its_old_form_while_an_addition_is_over_quota(make_scenario):
    scenario = make_scenario(quota=1)
    scenario.apply("a", [Allow("tcp 80", OFFICE)])
    scenario.run(WINDOW + 1)
    scenario.apply("a", [Allow("tcp 80-81", OFFICE)])
    scenario.run(1)
    assert ports_of(scenario, "a") == [(80, 81)]
    make_reads_old(scenario, 10)
    scenario.restart()
    scenario.apply("a", [Allow("tcp 81-82", OFFICE)])
    scenario.run(1)
    scenario.rest()
    assert ports_of(scenario, "a") == [(81, 82)]


def test_a_rewritten_rule_is_not_dropped_for_the_peer_that_it_once_had(make_scenario):
    scenario = make_scenario()
    scenario.apply("a", [])
    scenario.apply("b", [Allow("tcp 81-82", "ref a")])
    scenario.rest()
    scenario.ec2.rule_quota = 1
    scenario.apply("b", [Allow("tcp 81-82", "self")])
    scenario.run(1)
    make_reads_old(scenario, 10)
    scenario.restart()
    scenario.delete("a")
    scenario.rest()
    assert ports_of(scenario, "b") == [(81, 82)]


def test_a_restart_does_not_let_a_second_object_adopt_on_a_stale_read(make_scenario):
    scenario = make_scenario()
    scenario.create_foreign_group("shared")
    scenario.run(WINDOW)
    scenario.adopt("a", "shared", rules=[Allow("tcp 80", OFFICE)])
    scenario.run(1)
    make_reads_old(scenario, 10)
    scenario.restart()
    scenario.adopt("b", "shared", rules=[Allow("tcp 81", OFFICE)])
    scenario.rest()
    assert scenario.group_of("a").name == "shared"


def test_a_paused_deletion_forgets_a_group_that_was_deleted_by_hand(make_scenario):
    scenario = make_scenario()
    scenario.apply("b", [Allow("tcp 80", OFFICE)])
    scenario.apply("a", [Allow("tcp 80", "ref b")])
    scenario.run(1)
    scenario.apply("b", paused=True)
    scenario.delete("b")
    scenario.delete_group_by_hand("b")
    scenario.rest()
    assert "id" not in scenario.status_of("b")
