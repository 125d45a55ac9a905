"""The budget counts every cut of the last ten minutes, and none that can no longer be made."""

import json
from collections import Counter

import pytest

from tests.support.builders import fleet
from tests.support.builders.specs import ingress, tcp
from tests.support.world import NAMESPACE, Mishap, console

RECORD = "sg-operator.dev/recent-cuts"
SIX = ingress(*(tcp(port) for port in range(1, 7)))


@pytest.fixture
def world(make_world):
    world = make_world(removal_budget=5)
    world.apply("other", ingress(tcp(22)))
    world.converge()
    return world


def force_out(world, name):
    body = world.get(name)
    body["metadata"] |= {"finalizers": [], "deletionTimestamp": world.clock().isoformat()}
    world.api.store((NAMESPACE, name), body)


def replace_record(world, text):
    """Replace the Lease's record, as another process would."""
    metadata = {"name": "lease", "resourceVersion": "1", "annotations": {RECORD: text}}
    world.api.leases["lease"] = {"metadata": metadata}


def record_cuts(world, counts):
    now = world.clock().isoformat()
    replace_record(world, json.dumps([[name, now, count] for name, count in counts.items()]))


def spenders(world):
    record = world.api.leases["lease"]["metadata"]["annotations"][RECORD]
    return {name for name, _, _ in json.loads(record)}


def cut_a_new_rule(world):
    world.apply("web", ingress(tcp(1)))
    world.wait_for("web", "Synced")
    world.apply("web", ingress())
    world.run_until(lambda: not console.lines(world, "web"), within=60)


def stop_six_cuts(world, **fields):
    world.apply("web", SIX | fields)
    world.wait_for("web", "Synced")
    world.apply("web", fields)
    world.wait_for("web", "ApprovalRequired")
    return world.group_id("web")


def stop_six_cuts_of_a_rule_set(world, target, namespace=NAMESPACE):
    world.apply_rules("extra", target, SIX, namespace=namespace)
    world.converge()
    world.apply_rules("extra", target, namespace=namespace)
    world.wait_for_rules("extra", "ApprovalRequired", namespace)


def reason_after_a_small_cut(world):
    world.apply("other")
    world.run(60)
    return world.reason("other")


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
class TestDeadCuts:
    def check(self, world, restart):
        world.run(400)
        if restart:
            world.restart()
        objects = [*world.api.objects.values(), *world.api.rule_sets.values()]
        assert [body for body in objects if "cuts" in body["status"]] == []
        assert reason_after_a_small_cut(world) == "Synced"

    def test_the_target_is_deleted(self, world, restart):
        target = world.ec2.seed_group("theirs").id
        stop_six_cuts_of_a_rule_set(world, target)
        world.ec2.remove_group(target)
        self.check(world, restart)

    def test_the_group_is_handed_over(self, world, restart):
        adopt = {"groupID": stop_six_cuts(world), "from": "test/default/web"}
        world.apply("new", SIX | {"mode": "Enforce", "adopt": adopt})
        self.check(world, restart)

    def test_the_rules_of_an_invalid_object_are_removed_by_hand(self, world, restart):
        group_id = stop_six_cuts(world)
        world.apply("web", {"ingressRules": [{"ipProtocol": "nonsense"}]})
        world.wait_for("web", "InvalidSpec")
        world.ec2.remove_rules(group_id, list(console.rules(world, "web").values()))
        self.check(world, restart)


@pytest.mark.parametrize("gap", [0, 0.01, 0.02, 0.04, 0.06, 1])
def test_the_cuts_of_an_object_that_is_forced_out_are_forgotten(world, gap):
    world.apply("web", SIX)
    world.settle()
    world.apply("web")
    world.run(gap)
    force_out(world, "web")
    world.run(60)
    assert reason_after_a_small_cut(world) == "Synced"


def test_a_stopped_cut_outlasts_an_invalid_spec(world):
    stop_six_cuts(world)
    world.apply("web", {"ingressRules": [{"ipProtocol": "nonsense"}]})
    world.run(900)
    world.apply("web", ingress(*(tcp(port) for port in range(1, 6))))
    world.run(60)
    assert (world.reason("web"), len(console.rules(world, "web"))) == ("ApprovalRequired", 6)


def test_a_stopped_object_says_whose_cuts_use_the_budget(world):
    stop_six_cuts(world)
    assert reason_after_a_small_cut(world) == "ApprovalRequired"
    users = "The budget was used by sg default/web (6), sg default/other (1)."
    assert users in world.message("other")
    writes = len(world.api.writes)
    world.restart()
    world.run(120)
    assert (users in world.message("other"), len(world.api.writes)) == (True, writes)


class TestAcrossRestarts:
    FIVE = ingress(*(tcp(port) for port in range(1, 6)))

    @pytest.fixture
    def names(self, world):
        names = fleet.apply(world, 3, self.FIVE)
        world.converge()
        return names

    def left(self, world):
        return len(console.groups(world)) - 1

    def test_deleted_groups_go_on_counting(self, world, names):
        for name in names:
            world.delete(name)
            world.run(30)
            world.restart()
        assert self.left(world) == 2
        assert f"sg default/{names[0]} (5)" in world.message(names[1])

    def test_they_count_for_ten_minutes(self, world, names):
        for name in names:
            world.delete(name)
            world.run(620)
            world.restart()
        assert self.left(world) == 0

    def test_so_do_the_cuts_of_an_object_that_is_forced_out(self, world, names):
        world.apply(names[0])
        world.run(30)
        force_out(world, names[0])
        world.restart()
        assert reason_after_a_small_cut(world) == "ApprovalRequired"

    @pytest.mark.parametrize("call", ["GET leases", "POST leases"])
    @pytest.mark.parametrize("mishap", Mishap, ids=lambda mishap: mishap.value)
    def test_a_mishap_with_the_record_loses_no_cut_and_doubles_none(self, world, mishap, call):
        world.apply("web", ingress(tcp(1), tcp(2), tcp(3), tcp(4)))
        world.apply("last", ingress(tcp(1)))
        world.converge()
        trap = world.inject(mishap, call)
        world.delete("web")
        world.run_until(lambda: world.get("web") is None, within=60)
        world.restart()
        assert (trap.hits, reason_after_a_small_cut(world)) == (1, "Synced")
        world.apply("last")
        world.wait_for("last", "ApprovalRequired", within=60)

    def test_without_the_right_to_the_lease_the_brake_works_and_warns(self, world, caplog):
        world.api.forbidden.add("sg-operator")
        world.restart()
        assert reason_after_a_small_cut(world) == "Synced"
        assert "grant get, create and update" in caplog.text

    def test_an_unreadable_record_is_replaced(self, world):
        replace_record(world, "nonsense")
        world.restart()
        assert reason_after_a_small_cut(world) == "Synced"
        assert "default/other" in str(world.api.leases)

    def test_what_another_process_recorded_meanwhile_is_kept(self, world):
        assert reason_after_a_small_cut(world) == "Synced"
        record_cuts(world, {"sg default/gone": 1})
        cut_a_new_rule(world)
        assert spenders(world) == {"sg default/other", "sg default/gone", "sg default/web"}

    def test_a_record_that_is_too_long_keeps_the_largest_cuts(self, make_world):
        world = make_world(removal_budget=10_000)
        record_cuts(world, {f"sg default/{n:060}": 1 for n in range(2500)} | {"sg default/big": 2})
        world.restart()
        cut_a_new_rule(world)
        assert "sg default/big" in spenders(world)
        assert 150_000 < len(world.api.leases["lease"]["metadata"]["annotations"][RECORD]) < 200_001


def test_cuts_that_are_released_in_a_backlog_share_their_reads_and_the_leases_writes(make_world):
    world, count = make_world(removal_budget=1000, drift_interval=3600), 200
    for port in 22, 23:
        mark = len(world.calls)
        for number in range(count):
            world.apply(f"web-{number}", ingress(tcp(port)))
        world.converge()

    calls = Counter(call.name for call in world.calls[mark:])
    assert calls["RevokeSecurityGroupIngress"] == count
    assert calls["DescribeSecurityGroups"] <= count / 3
    assert calls["PUT leases"] <= count / 3
