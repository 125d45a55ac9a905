"""Groups that are deleted together share each referrer's revoke, and keep their own checks."""

import pytest

from tests.support.builders import fleet
from tests.support.builders.legacy import PAUSED
from tests.support.builders.specs import from_groups, selector
from tests.support.world import Mishap, console

RULES = [from_groups(443, selector(mesh="yes"))]
MESH = {"ingressRules": RULES, "egressRules": RULES}
LABELS = {"mesh": "yes"}


def mesh(world, count):
    names = [f"node-{number}" for number in range(count)]
    for name in names:
        world.apply(name, MESH, labels=LABELS)
    world.run_until(lambda: sum(len(e.rules) for e in console.groups(world)) == 2 * count**2)
    world.converge()
    world.run(5)
    fleet.throttle(world)
    return names


def peers(world, name):
    (group,) = (each for each in console.groups(world) if each.id == world.group_id(name))
    return {each.peer for each in group.rules}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_mesh_takes_one_revoke_for_each_group_and_direction(world, restarts):
    names = mesh(world, 20)
    mark = world.faults.mark()
    for name in names:
        world.delete(name)
    if restarts:
        world.restart()  # a successor, which finds them all deleted
    world.run_until(lambda: not world.api.objects, within=40)
    calls = fleet.actions(world, mark)
    assert calls["RevokeSecurityGroupIngress"] <= len(names)
    assert calls["RevokeSecurityGroupEgress"] <= len(names)
    assert len(world.faults.writes(since=mark)) <= 3 * len(names)
    assert not console.groups(world)


@pytest.mark.parametrize("lag", [0, 20])
def test_a_successor_finishes_a_half_deleted_mesh_without_undoing_it(world, lag):
    living, *going = mesh(world, 10)
    world.run(lag)
    world.lag(lag)
    world.inject(Mishap.CRASH_AFTER, "RevokeSecurityGroupEgress", skip=5)
    mark = world.faults.mark()
    for name in going:
        world.delete(name)
    world.run_until(lambda: len(world.api.objects) == 1, within=15)
    assert peers(world, living) == {world.group_id(living)}
    assert len(world.faults.writes(since=mark)) <= 6 * len(going)


def test_no_rule_to_a_group_that_has_to_stay_is_dropped(world):
    used, denied, living, *going = mesh(world, 8)
    ids = {name: world.group_id(name) for name in (used, denied, living)}
    world.ec2.attach(ids[used])
    world.faults.deny("DeleteSecurityGroup", when=lambda call: call.mentions(ids[denied]))

    def check(_call):
        assert all(peers(world, name) >= set(ids.values()) for name in ids)

    world.after_write.append(check)
    for name in (used, denied, *going):
        world.delete(name)
    world.run_until(lambda: len(world.api.objects) == len(ids), within=40)
    assert all(peers(world, name) == set(ids.values()) for name in ids)


def test_a_paused_member_keeps_its_rules_and_so_the_whole_mesh(world):
    paused, *_ = names = mesh(world, 5)
    world.apply(paused, MESH, labels=LABELS, annotations=PAUSED)
    world.run(2)
    mark = world.faults.mark()
    for name in names:
        world.delete(name)
    world.run(60)
    assert world.faults.writes(since=mark) == []


def test_rules_dropped_in_a_shared_call_come_back_if_the_delete_fails(world):
    failing, living, *going = mesh(world, 6)
    group_id = world.group_id(failing)

    def applies(call):
        return call.mentions(group_id) and not call.is_dry_run

    refusal = world.faults.fail("DeleteSecurityGroup", "DependencyViolation", when=applies)
    for name in (failing, *going):
        world.delete(name)
    world.run_until(lambda: refusal.hits and len(world.api.objects) == 2, within=40)
    assert group_id not in peers(world, living)
    world.run_until(lambda: group_id in peers(world, living), within=20)


def test_protection_that_comes_while_a_deletion_waits_for_others_saves_the_group(world):
    first, *_ = names = mesh(world, 6)
    group_id = world.group_id(first)
    for name in names:
        world.delete(name)
    mark = world.faults.mark()
    world.run_until(
        lambda: any(e.is_dry_run and e.mentions(group_id) for e in world.faults.calls(since=mark))
    )
    world.apply(first, MESH | {"deletionProtection": True}, labels=LABELS)
    world.run(30)
    assert world.ec2.group(group_id)


def run_until_the_first_revoke(world):
    mark = world.faults.mark()
    world.run_until(lambda: world.faults.writes(since=mark))


@pytest.mark.parametrize("going", [1, 3])
@pytest.mark.parametrize("change", ["protected", "paused"])
def test_a_group_that_is_saved_midway_stays_and_gets_its_referrers_back(world, going, change):
    first, *_, last = names = mesh(world, 8)
    group_id = world.group_id(first)
    for name in names[:going]:
        world.delete(name)
    run_until_the_first_revoke(world)
    spec = MESH | {"deletionProtection": change == "protected"}
    world.apply(first, spec, labels=LABELS, annotations=PAUSED if change == "paused" else None)
    world.run(30)
    assert world.ec2.group(group_id)
    if change == "paused":  # a protected object goes, and then no selector matches its group
        assert all(group_id in peers(world, name) for name in names[going:])
    keeps_an_orphan = change == "protected" and group_id in peers(world, last)
    assert world.reason(last) == ("ReferenceNotFound" if keeps_an_orphan else "Synced")


@pytest.mark.parametrize("change", ["paused", "names it"])
def test_a_referrer_that_changes_its_mind_midway_keeps_its_rules(world, change):
    first, second, *_ = names = mesh(world, 8)
    last, group_id = max(names[2:], key=world.group_id), world.group_id(first)
    world.faults.fail("DeleteSecurityGroup", fleet.THROTTLED, times=3)  # slows the dry runs
    world.delete(first)
    world.delete(second)
    mark = world.faults.mark()
    world.run_until(lambda: any(each.is_dry_run for each in world.faults.calls(since=mark)))
    world.run(0.5)  # or a reconcile of the referrer may be under way, and finish as it began
    assert not fleet.actions(world, mark)["RevokeSecurityGroupIngress"]
    if change == "paused":
        world.apply(last, MESH, labels=LABELS, annotations=PAUSED)
    else:
        world.apply(last, {"ingressRules": [from_groups(443, {"groupID": group_id})]})
    kept = []
    world.after_write.append(lambda _: kept.append(group_id in peers(world, last)))
    world.run(30)
    assert all(kept)
    assert world.reason(first) == "DeletionBlocked"


def test_a_referrer_that_goes_while_its_rules_are_read_blocks_nothing(world):
    world.apply("hub", labels=LABELS)
    world.apply("spoke", {"ingressRules": RULES})
    world.run(10)
    world.faults.fail("DescribeSecurityGroupRules", fleet.THROTTLED, times=4)  # slows its read
    world.delete("hub")
    world.delete("spoke")
    world.run_until(lambda: not world.api.objects, within=10)
    assert "DeletionBlocked" not in [each["reason"] for each in world.events("hub")]


def test_a_referrer_that_went_long_before_its_turn_does_not_stop_a_deletion(make_world):
    world = make_world(consistency_window=15, ec2_rate_share=0.1)
    world.apply("hub", labels=LABELS)
    spokes = [f"spoke-{each}" for each in range(20)]
    for name in spokes:
        world.apply(name, {"ingressRules": RULES})
    world.converge()
    world.run(20)
    mark, messages = world.faults.mark(), set()
    world.delete("hub")
    world.run_until(lambda: fleet.actions(world, mark)["RevokeSecurityGroupIngress"])
    world.delete(max(spokes, key=world.group_id))
    world.run_until(lambda: not world.get("hub") or messages.add(world.message("hub")))
    assert not [each for each in messages if "changed during" in str(each)]
