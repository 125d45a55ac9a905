"""The brake lets small cuts through after a delay, and stops a large one until it is approved."""

import pytest

from tests.support.builders.specs import (
    OFFICE,
    from_groups,
    from_sets,
    ingress,
    ranges,
    ref,
    rule,
    selector,
    tcp,
)
from tests.support.strict_ec2 import Rule
from tests.support.world import NAMESPACE, console

APPROVED = "sg-operator.dev/approved-at"
DELAY = 15


def ports(*numbers):
    return ingress(*map(tcp, numbers))


def open_ports(world, name="web"):
    return sorted(each.from_port for each in console.group(world, name).rules)


def approve(world, name="web", value=None):
    world.apply(name, world.get(name)["spec"], annotations={APPROVED: value or str(world.now)})


@pytest.fixture
def web(make_world):
    world = make_world(removal_budget=2)
    world.apply("web", ports(1, 2, 3, 4, 5))
    world.settle()
    return world


@pytest.fixture
def stopped(web):
    web.apply("web", ports(1, 2))
    web.wait_for("web", "ApprovalRequired", within=1)
    return web


class TestBadPushes:
    NAMES = tuple(f"g{each}" for each in range(100))
    SPEC = ingress(from_sets(443, "office"), tcp(22))

    @pytest.fixture
    def fleet(self, make_world):
        world = make_world(removal_budget=25)
        world.apply_set("office", OFFICE)
        for name in self.NAMES:
            world.apply(name, self.SPEC)
        world.converge()
        return world

    def each(self, act):
        for name in self.NAMES:
            act(name)

    def survives(self, world, push, kill_after):
        mark = world.faults.mark()
        push()
        world.run(kill_after)
        world.operator.stop()
        world.run(60)
        world.restart()
        world.run(70)
        assert {world.reason(name) for name in self.NAMES} == {"ApprovalRequired"}
        return mark

    @pytest.mark.parametrize("kill_after", [0.2, 20])
    def test_emptied_groups_are_reverted_with_no_write(self, fleet, kill_after):
        mark = self.survives(fleet, lambda: self.each(fleet.apply), kill_after)
        sample = fleet.operator.process.metrics.registry.get_sample_value
        assert sample("sg_operator_braked_cuts", {"state": "stopped"}) == 200
        self.each(lambda name: fleet.apply(name, self.SPEC))
        fleet.converge()
        assert fleet.faults.writes(since=mark) == []
        assert "cuts" not in fleet.status("g0")

    def test_an_emptied_set_is_reverted_with_no_write(self, fleet):
        mark = self.survives(fleet, lambda: fleet.apply_set("office"), 0.2)
        fleet.apply_set("office", OFFICE)
        fleet.converge()
        assert fleet.faults.writes(since=mark) == []

    def test_deleted_objects_get_their_groups_back(self, fleet):
        ids = [fleet.group_id(each) for each in self.NAMES]
        mark = self.survives(fleet, lambda: self.each(fleet.delete), 0.2)
        self.each(lambda name: fleet.apply(name, self.SPEC | {"deletionProtection": True}))
        fleet.run_until(lambda: not fleet.api.objects)
        self.each(lambda name: fleet.apply(name, self.SPEC))
        fleet.converge()
        assert [fleet.group_id(each) for each in self.NAMES] == ids
        assert fleet.faults.writes(since=mark) == []


def test_an_edit_within_the_budget_adds_at_once_and_cuts_after_the_delay(web):
    began, calls = web.now, len(web.calls)
    web.apply("web", ports(1, 2, 3, 6))
    assert "remove ingress tcp 4" in web.wait_for("web", "Progressing")
    web.run(DELAY - 1)
    assert open_ports(web) == [1, 2, 3, 4, 5, 6]
    web.converge()
    assert (open_ports(web), DELAY <= web.now - began < DELAY + 1) == ([1, 2, 3, 6], True)
    assert sum(each.name == "PATCH status" for each in web.calls[calls:]) == 3
    assert "DriftRepaired" not in {each["reason"] for each in web.api.events}


@pytest.mark.parametrize(("minutes", "reason"), [(9, "ApprovalRequired"), (11, "Synced")])
def test_the_cuts_of_the_last_ten_minutes_count_across_a_restart(web, minutes, reason):
    web.apply("web", ports(1, 2, 3))
    web.converge()
    web.run(minutes * 60)
    web.restart()
    web.apply("web", ports(1, 2))
    web.run(3600)
    assert web.reason("web") == reason


def test_a_stopped_cut_outlasts_time_a_pause_and_a_partial_revert(stopped):
    world = stopped
    assert "kubectl -n default annotate sg/web --overwrite " + APPROVED in world.message("web")
    for paused in ("true", "false"):
        world.apply("web", ports(1, 2, 3, 4), annotations={"sg-operator.dev/paused": paused})
        world.run(700)
        world.restart()
    world.run(700)
    assert (world.reason("web"), open_ports(world)) == ("ApprovalRequired", [1, 2, 3, 4, 5])


@pytest.mark.parametrize("running", [True, False], ids=["running", "down"])
def test_an_approval_covers_the_cuts_of_its_moment_and_no_later_one(stopped, running):
    world = stopped
    if not running:
        world.operator.stop()
    approve(world, value="same")
    world.apply("web", ports(1))
    if not running:
        world.restart()
    world.run(DELAY - 1)
    assert open_ports(world) == [1, 2]
    world.apply("web", ports(6, 7))
    world.run(1)
    world.apply("web")
    world.run(700)
    assert (world.reason("web"), open_ports(world)) == ("ApprovalRequired", [1, 2, 6, 7])


def test_an_approval_straight_after_the_edit_needs_no_second_one(web):
    web.apply("web")
    approve(web)
    web.converge(within=1)
    assert open_ports(web) == []


def test_additions_drift_repair_and_expiry_go_on_beside_a_stopped_cut(stopped):
    world = stopped
    visit = tcp(7, **ranges(OFFICE), expiresAt=world.time_in(100))
    world.apply("web", ingress(tcp(1), tcp(2), tcp(6), visit))
    world.run(5)
    world.ec2.add_rules(world.group_id("web"), [Rule("ingress", "tcp", 8, 8, OFFICE)])
    (edited,) = (each for each in console.group(world, "web").rules if each.from_port == 2)
    form = {"IpProtocol": "tcp", "FromPort": 9, "ToPort": 9, "CidrIpv4": OFFICE}
    world.client.modify_security_group_rules(
        GroupId=world.group_id("web"),
        SecurityGroupRules=[{"SecurityGroupRuleId": edited.id, "SecurityGroupRule": form}],
    )
    console.revoke(world, "web", f"in tcp 1 {OFFICE}")
    world.run(100)
    assert open_ports(world) == [1, 2, 3, 4, 5, 6]


def test_a_removal_that_other_rules_cover_together_is_no_cut(web):
    halves = ranges("10.20.0.0/17", "10.20.128.0/17")
    web.apply("web", ingress(rule("tcp", 1, 3, **halves), rule("tcp", 4, 9)))
    web.converge(within=1)
    assert open_ports(web) == [1, 1, 4]


def test_a_deletion_counts_as_its_rules_and_at_least_one(web):
    web.apply("empty")
    web.converge()
    web.delete("empty")
    web.run(DELAY - 1)
    assert web.get("empty")
    web.run(2)
    web.delete("web")
    assert "delete sg-" in web.wait_for("web", "ApprovalRequired")
    approve(web)
    web.run_until(lambda: not console.groups(web), within=2)


def test_retaining_a_group_and_dropping_rules_for_a_deleted_peer_are_no_cuts(web):
    web.apply("peer")
    web.apply("db", ingress(*(from_groups(port, ref("peer")) for port in (1, 2, 3))))
    web.apply("web", ports(1, 2, 3, 4, 5) | {"deletionPolicy": "Retain"})
    web.converge()
    web.delete("web")
    web.delete("peer")
    web.run_until(lambda: list(web.api.objects) == [(NAMESPACE, "db")], within=DELAY + 2)


def test_a_selector_that_stops_matching_is_braked(web):
    web.apply("app", labels={"tier": "app"})
    web.apply("db", ingress(*(from_groups(port, selector(tier="app")) for port in (1, 2, 3))))
    web.settle()
    web.apply("app", labels={})
    web.wait_for("db", "ApprovalRequired")
    assert open_ports(web, "db") == [1, 2, 3]


@pytest.mark.parametrize("change", ["edit", "move", "delete"])
def test_a_rule_set_is_braked(web, change):
    old, new = (web.ec2.seed_group(name).id for name in ("old", "new"))
    web.apply_rules("a", old, ports(1, 2, 3))
    web.converge()
    target, spec = {"edit": (old, {}), "move": (new, ports(1, 2, 3))}.get(
        change, (old, ports(1, 2, 3))
    )
    web.apply_rules("a", target, spec)
    if change == "delete":
        web.delete_rules("a")
    assert "annotate sgrules/a" in web.wait_for_rules("a", "ApprovalRequired")
    web.restart()
    web.run(700)
    assert len(web.ec2.group(old).rules) == 3
    web.apply_rules("a", target, spec, annotations={APPROVED: "now"})
    web.run_until(lambda: not web.ec2.group(old).rules, within=2)


def test_turning_the_brake_off_lets_a_stopped_cut_go(stopped):
    stopped.restart(removal_budget=0)
    stopped.converge()
    assert (open_ports(stopped), "cuts" in stopped.status("web")) == ([1, 2], False)
