"""Rule sets that wait for one group share a read of it, and are none the worse for that."""

import pytest

from tests.support.builders.manifests import rule_set
from tests.support.builders.specs import (
    OFFICE,
    from_groups,
    from_sets,
    ingress,
    ref,
    rule,
    selector,
    tcp,
    until,
)
from tests.support.strict_ec2 import Rule
from tests.support.world import console
from tests.support.world.clusters import Cluster

COUNT, OLD, NEW = 30, 1000, 2000
READ, AUTHORIZE = "DescribeSecurityGroupRules", "AuthorizeSecurityGroupIngress"


def set_up(world):
    """A group with its rule sets at rest, long after the operator's start."""
    target = world.ec2.seed_group("theirs", max_rules=200).id
    edit_all(world, target, OLD)
    world.converge()
    world.run(400)
    return target


def edit_all(world, target, first_port, **fields):
    for number in range(COUNT):
        world.apply_rules(f"extra-{number:02}", target, ingress(tcp(first_port + number) | fields))


def whole_reads(world, mark):
    reads = world.faults.calls(READ, since=mark)
    return [
        call
        for call in reads
        if call.mentions("group-id") and not call.mentions("security-group-rule-id")
    ]


def ages_of_shared_reads(world, mark):
    """At each read by ID, how long ago the whole group was read."""
    reads, read_at = world.faults.calls(READ, since=mark), None
    times = [call.time for call in world.calls if call.name == READ][-len(reads) :]
    for call, time in zip(reads, times, strict=True):
        if call.mentions("security-group-rule-id"):
            yield time - read_at
        else:
            read_at = time


def made(first_port):
    return {first_port + number: f"extra-{number:02}" for number in range(COUNT)}


def revoke(world, target, port):
    world.ec2.remove_rules(target, [console.rules_in(world, target)[f"in tcp {port} {OFFICE}"]])


def ids_on_port(world, target, port):
    return [live.id for live in world.ec2.group(target).rules if live.from_port == port]


def run_until_made(world, target, port):
    world.run_until(lambda: port in console.makers(world, target))


@pytest.fixture
def world(make_world):
    return make_world(drift_interval=3600)


@pytest.mark.parametrize("lag", [0, 20])
def test_editing_them_all_seldom_reads_the_whole_group_and_takes_two_writes_each(world, lag):
    target = set_up(world)
    world.lag(lag)
    mark = world.faults.mark()

    edit_all(world, target, NEW)
    world.converge()

    assert console.makers(world, target) == made(NEW)
    assert len(world.faults.writes(since=mark)) == 2 * COUNT
    assert len(whole_reads(world, mark)) <= 3


def test_more_of_them_than_there_are_workers_read_their_target_in_a_few_batches(world):
    target = world.ec2.seed_group("theirs", max_rules=200).id
    for first_port in OLD, NEW:
        mark = world.faults.mark()
        for number in range(150):
            world.apply_rules(f"extra-{number}", target, ingress(tcp(first_port + number)))
        world.converge()

    assert sorted(console.makers(world, target)) == [*range(NEW, NEW + 150)]
    assert len(world.faults.calls("DescribeSecurityGroups", since=mark)) <= 7
    assert len(whole_reads(world, mark)) <= 2


def test_cuts_that_the_brake_releases_one_by_one_share_reads_too(make_world):
    world = make_world(drift_interval=3600, removal_budget=1000)
    target = world.ec2.seed_group("theirs", max_rules=400).id
    for first_port in OLD, NEW:
        mark = world.faults.mark()
        for number in range(150):
            world.apply_rules(f"extra-{number}", target, ingress(tcp(first_port + number)))
        world.converge()

    assert sorted(console.makers(world, target)) == [*range(NEW, NEW + 150)]
    assert len(whole_reads(world, mark)) <= 5
    assert len(world.faults.calls("DescribeSecurityGroups", since=mark)) <= 50


def test_tagging_all_their_rules_seldom_reads_the_whole_group(world):
    target = set_up(world)
    mark = world.faults.mark()

    edit_all(world, target, OLD, tags=[{"key": "team", "value": "shop"}])
    world.converge()

    assert [live.tags["team"] for live in world.ec2.group(target).rules] == ["shop"] * COUNT
    assert len(whole_reads(world, mark)) <= 3


@pytest.mark.parametrize("window", [0, 0.3])
def test_a_read_is_not_used_once_the_writes_after_it_may_be_forgotten(make_world, window):
    world = make_world(drift_interval=3600, consistency_window=window)
    target = set_up(world)
    mark = world.faults.mark()

    edit_all(world, target, NEW)
    world.converge()

    assert console.makers(world, target) == made(NEW)
    assert len(world.faults.writes(since=mark)) == 2 * COUNT
    assert max(ages_of_shared_reads(world, mark), default=0) <= window


def test_one_that_comes_after_the_read_began_does_not_use_it(world):
    target = set_up(world)
    for name, port in ("late", 22), ("later", 23):
        world.apply_rules(name, target, ingress(tcp(port)))
    world.converge()
    world.run(400)
    edit_all(world, target, NEW)
    run_until_made(world, target, NEW + 3)

    revoke(world, target, 22)
    world.apply_rules("late", target, ingress(tcp(22), tcp(80)))
    world.apply_rules("later", target, ingress(tcp(24)))
    world.converge()

    assert console.makers(world, target) == made(NEW) | {22: "late", 80: "late", 24: "later"}


def test_a_refused_write_leads_to_a_new_read(world):
    target, port = set_up(world), 443
    world.apply_rules("late", target, ingress(tcp(22)))
    world.converge()
    edit_all(world, target, NEW)
    world.apply_rules("late", target, ingress(tcp(port), tcp(80)))
    run_until_made(world, target, NEW + 3)
    world.ec2.add_rules(target, [Rule("ingress", "tcp", port, port, OFFICE)])
    mark = world.faults.mark()

    world.converge()

    sent = [call for call in world.faults.calls(AUTHORIZE, since=mark) if call.mentions(str(port))]
    assert [call.code for call in sent] == ["InvalidPermission.Duplicate"]
    assert console.makers(world, target) == made(NEW) | {80: "late"}


def test_a_new_rule_that_is_revoked_while_others_wait_is_back_after_a_sweep(make_world):
    world = make_world(drift_interval=30)
    target = set_up(world)
    edit_all(world, target, NEW)
    run_until_made(world, target, NEW + 6)

    revoke(world, target, NEW + 5)
    world.run(45)

    assert console.makers(world, target) == made(NEW)


def test_no_rule_is_removed_for_a_wider_one_that_went_after_the_shared_read(world):
    target = set_up(world)
    world.apply_rules("late", target, ingress(rule("tcp", 80, 90), tcp(85)))
    world.converge()
    world.run(400)
    edit_all(world, target, NEW)
    world.apply_rules("late", target, ingress(rule("tcp", 80, 90)))
    run_until_made(world, target, NEW + 3)

    revoke(world, target, "80..90")
    open_after_writes = []
    world.after_write.append(
        lambda _: open_after_writes.append(bool({80, 85} & console.makers(world, target).keys()))
    )
    world.converge()

    assert all(open_after_writes)
    assert console.makers(world, target) == made(NEW) | {80: "late"}


def test_no_rule_is_removed_that_another_cluster_took_after_the_shared_read(world):
    world.operator.stop()
    target, last = world.ec2.seed_group("theirs", max_rules=200).id, COUNT - 1
    blue, green = Cluster(world, "blue"), Cluster(world, "green", take_over_from="blue")

    def manifests(first_port):
        return [
            rule_set(f"extra-{n:02}", {"groupID": target}, ingress(tcp(first_port + n)))
            for n in range(COUNT)
        ]

    blue.apply(*manifests(OLD))
    world.run(400)
    line = f"in tcp {OLD + last} {OFFICE}"
    rule_id = console.rules_in(world, target)[line]
    blue.apply(*manifests(NEW))
    run_until_made(world, target, NEW + 3)

    green.apply(manifests(OLD)[last])
    world.run(400)

    assert console.rules_in(world, target)[line] == rule_id
    assert NEW + last not in console.makers(world, target)


def test_a_failed_read_of_its_own_rules_leads_to_a_read_of_them_all(world):
    target = set_up(world)
    world.faults.fail(
        READ, "InternalError", when=lambda call: call.mentions("security-group-rule-id")
    )
    mark = world.faults.mark()

    edit_all(world, target, NEW)
    world.converge()

    assert console.makers(world, target) == made(NEW)
    assert len(whole_reads(world, mark)) >= COUNT


def test_a_rule_that_passes_from_one_to_another_keeps_its_id(world):
    target = set_up(world)
    before = console.rules_in(world, target)

    edit_all(world, target, OLD + 1)
    world.converge()

    after = console.rules_in(world, target)
    assert before.keys() - after.keys() == {f"in tcp {OLD} {OFFICE}"}
    assert all(before[line] == after[line] for line in before.keys() & after.keys())
    assert console.makers(world, target) == made(OLD + 1)


def test_no_rule_is_cut_when_edits_that_pass_them_on_are_undone_midway(world):
    target = set_up(world)
    wanted_throughout = [f"in tcp {port} {OFFICE}" for port in range(OLD + 1, OLD + COUNT)]
    before, mark = console.rules_in(world, target), world.faults.mark()
    edit_all(world, target, OLD + 1)
    world.run_until(lambda: len(world.faults.writes(since=mark)) >= 3)

    edit_all(world, target, OLD)
    world.converge()

    after = console.rules_in(world, target)
    assert [line for line in wanted_throughout if before[line] != after[line]] == []
    assert console.makers(world, target) == made(OLD)


@pytest.mark.parametrize(
    "entry", [tcp(22), from_sets(22, "office"), from_groups(22, ref("client"))]
)
def test_a_grant_that_is_extended_while_its_rule_set_waits_is_not_cut(world, entry):
    target = set_up(world)
    world.apply_set("office", OFFICE)
    world.apply("client", {"vpcID": world.ec2.group(target).vpc_id})
    world.converge()
    began, grant = world.now, until(entry, world.time_in(100))
    world.apply_rules("late", target, ingress(grant))
    world.run(began + 98.5 - world.now)
    (rule_id,) = ids_on_port(world, target, 22)
    edit_all(world, target, NEW)
    world.apply_rules("late", target, ingress(grant, tcp(80)))
    world.run(1)

    world.apply_rules("late", target, ingress(until(entry, world.time_in(3600)), tcp(80)))
    world.run(60)

    assert ids_on_port(world, target, 22) == [rule_id]


def test_renewing_one_grant_does_not_delay_the_removal_of_another(world):
    target = set_up(world)
    for name in "stays", "goes":
        world.apply(name, {"vpcID": world.ec2.group(target).vpc_id})
    world.apply_rules("late", target, ingress(from_groups(22, ref("stays"), ref("goes"))))
    world.converge()

    for step in range(8):
        edit_all(world, target, NEW + 100 * step)
        grant = until(from_groups(22, ref("stays")), world.time_in(3600))
        world.apply_rules("late", target, ingress(grant))
        world.run(3)

    peers = [live.peer for live in world.ec2.group(target).rules if live.from_port == 22]
    assert peers == [world.group_id("stays")]


def test_a_removal_meets_the_brake_if_its_cover_went_after_the_shared_read(make_world):
    world = make_world(drift_interval=3600, removal_budget=1)
    target = set_up(world)
    world.ec2.add_rules(target, [Rule("ingress", "tcp", 80, 90, OFFICE)])
    world.apply_rules("late", target, ingress(tcp(22), tcp(85), tcp(86)))
    world.run(400)
    for number in range(COUNT):
        both = ingress(tcp(OLD + number), tcp(NEW + number))
        world.apply_rules(f"extra-{number:02}", target, both)
    world.apply_rules("late", target, ingress(tcp(22)))
    run_until_made(world, target, NEW + 3)

    revoke(world, target, "80..90")
    world.run(120)

    assert console.makers(world, target).keys() >= {85, 86}


def test_a_rule_that_a_lagging_shared_read_lacks_is_still_removed(make_world):
    world = make_world(drift_interval=3600, consistency_window=30)
    target = set_up(world)
    world.apply_rules("late", target, ingress(tcp(22)))
    world.run(28)
    world.lag(29.5)
    edit_all(world, target, NEW)
    world.apply_rules("late", target, ingress())
    run_until_made(world, target, NEW)
    world.ec2.staleness = lambda _: 0

    world.run(600)

    assert console.makers(world, target) == made(NEW)


@pytest.mark.parametrize("expires", [True, False])
@pytest.mark.parametrize(
    "entry_for",
    [
        lambda step: from_groups(22, selector(step=step)),
        lambda step: tcp(22, prefixListIDs=[{"prefixListName": step}]),
    ],
    ids=["selector", "prefix list"],
)
def test_edits_that_cannot_want_a_rule_do_not_delay_its_removal(world, expires, entry_for):
    target = set_up(world)
    grant = until(tcp(22), world.time_in(20)) if expires else tcp(22)
    world.apply_rules("late", target, ingress(grant))
    world.run(18)
    assert 22 in console.makers(world, target)

    for step in range(5):
        edit_all(world, target, NEW + 100 * step)
        world.ec2.seed_prefix_list(1, name=str(step))
        world.apply_rules("late", target, ingress(entry_for(str(step)), *[grant] * expires))
        world.run(3)

    assert f"in tcp 22 {OFFICE}" not in console.rules_in(world, target)


def test_those_that_every_rule_concerns_do_not_read_a_large_group_by_id(world):
    target = world.ec2.seed_group("theirs", max_rules=500).id
    world.ec2.add_rules(target, [Rule("ingress", "tcp", n, n, OFFICE) for n in range(1, 201)])
    for number in range(5):
        unresolved = from_groups(9, ref("absent"))
        world.apply_rules(f"extra-{number}", target, ingress(tcp(NEW + number), unresolved))

    world.run(10)

    assert console.makers(world, target).keys() >= {*range(NEW, NEW + 5)}
    assert not [
        call for call in world.faults.calls(READ) if call.mentions("security-group-rule-id")
    ]
