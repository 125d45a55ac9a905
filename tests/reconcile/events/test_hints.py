"""With an event queue, drift is closed at once and named, and a message costs only reads."""

import logging

import pytest

from tests.support.builders.specs import OFFICE, from_groups, ingress, ref, tcp
from tests.support.fake_sqs import ALICE, QUEUE_URL, record
from tests.support.strict_ec2 import Rule
from tests.support.world import Mishap, World, console
from tests.support.world.sqs import record_of

NO_SWEEP = 100_000
BOB = "arn:aws:iam::111122223333:user/bob"


@pytest.fixture
def world():
    with World(event_queue_url=QUEUE_URL, drift_interval=NO_SWEEP) as world:
        world.apply("web", ingress(tcp(80)))
        world.converge()
        world.run(301)
        yield world


def metric(world, name, **labels):
    return world.operator.process.metrics.registry.get_sample_value(f"sg_operator_{name}", labels)


def reconciles(world):
    return metric(world, "reconcile_duration_seconds_count")


def open_port(world, port=22, **fields):
    console.open_port(world, "web", port)
    world.sqs.send(record(world.group_id("web"), **fields))


def wait_until_closed(world, within):
    world.run_until(lambda: len(console.lines(world, "web")) == 1, within)
    world.run(0.5)


def drift_events(world):
    return [each["message"] for each in world.events("web") if each["reason"] == "DriftRepaired"]


def test_drift_is_closed_within_a_second_and_its_caller_named(world, caplog):
    caplog.set_level(logging.INFO, "sg_operator.audit")
    open_port(world)
    wait_until_closed(world, within=1)

    (line,) = (each for each in caplog.records if each.name == "sg_operator.audit")
    assert (line.cause, line.changedBy) == ("drift", ALICE)
    assert ALICE in drift_events(world)[0]
    assert len(world.sqs) == 0


def test_a_caller_is_not_blamed_for_the_next_drift(world):
    open_port(world)
    wait_until_closed(world, within=1)
    console.open_port(world, "web", 23)
    wait_until_closed(world, within=10)
    assert [ALICE in each for each in drift_events(world)] == [True, False]


@pytest.mark.parametrize("call", ["CreateTags", "AssociateSecurityGroupVpc"])
@pytest.mark.parametrize("heard_of_the_rule", [False, True])
def test_a_caller_who_changed_no_rule_is_not_blamed_for_one(world, call, heard_of_the_rule):
    console.open_port(world, "web", 22)
    if heard_of_the_rule:
        world.sqs.send(record(world.group_id("web")))
    world.sqs.send(record(world.group_id("web"), call, BOB))
    wait_until_closed(world, within=1)
    (event,) = drift_events(world)
    assert (ALICE in event, BOB in event) == (heard_of_the_rule, False)


def test_a_rule_and_a_tag_are_each_put_down_to_their_own_caller(world, caplog):
    world.apply("web", ingress(tcp(80)) | {"tags": [{"key": "team", "value": "a"}]})
    world.run(301)
    caplog.set_level(logging.INFO, "sg_operator.audit")
    world.client.delete_tags(Resources=[world.group_id("web")], Tags=[{"Key": "team"}])
    world.sqs.send(record(world.group_id("web"), "DeleteTags", BOB))
    open_port(world)
    wait_until_closed(world, within=1)

    lines = {e.action: e.changedBy for e in caplog.records if e.name == "sg_operator.audit"}
    assert lines == {"RevokeSecurityGroupIngress": ALICE, "CreateTags": BOB}
    rule, tag = drift_events(world)
    assert rule.startswith(f"Changed by {ALICE}: remove")
    assert tag.startswith(f"Changed by {BOB}: tag")


def test_an_error_that_has_passed_does_not_stand_for_a_repair(world):
    world.inject(Mishap.LOST_REPLY, "AuthorizeSecurityGroupIngress")
    world.apply("web", ingress(tcp(80), tcp(443)))
    world.run(400)
    console.revoke(world, "web", f"in tcp 443 {OFFICE}")
    events = len(world.events("web"))
    world.sqs.send(record(world.group_id("web"), "RevokeSecurityGroupIngress"))
    world.run(2)
    assert [each["reason"] for each in world.events("web")[events:]] == ["DriftRepaired"]


@pytest.mark.parametrize("lag", [0.5, 3, 50])
def test_it_looks_again_while_reads_lag(world, lag):
    world.lag(lag)
    world.sqs.send(record(world.group_id("web")))
    permission = {"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}
    world.client.authorize_security_group_ingress(
        GroupId=world.group_id("web"), IpPermissions=[permission]
    )
    wait_until_closed(world, within=lag * 3)
    assert ALICE in drift_events(world)[0]


def test_a_rule_id_or_a_name_leads_to_the_group(world):
    (rule_id,) = console.rules(world, "web").values()
    by_name = {"groupName": console.group(world, "web").name.upper()}
    for port, body in enumerate([record(rule_id, "DeleteTags"), record(requestParameters=by_name)]):
        console.open_port(world, "web", port)
        world.sqs.send(body)
        wait_until_closed(world, within=1)
        world.run(100)


def test_a_rule_set_and_an_observer_of_the_group_are_queued(world):
    group = world.ec2.seed_group("theirs", rules=[Rule("ingress", "tcp", 1, 1, "10.0.0.0/8")])
    world.apply_rules("extra", group.id, ingress(tcp(80)))
    world.apply("watcher", {"adopt": {"groupID": group.id}, "mode": "Observe"})
    world.settle(quiet=301)
    before = world.status("watcher")

    world.ec2.remove_rules(group.id, console.rules_in(world, group.id).values())
    world.sqs.send(record(group.id, "RevokeSecurityGroupIngress"))
    world.run_until(lambda: world.ec2.group(group.id).rules, within=1)
    world.run_until(lambda: world.status("watcher") != before, within=1)


def test_the_operators_own_writes_set_off_no_reconcile(world):
    # Each record is on the queue before its call is answered.
    world.ec2.observers.append(lambda request: world.sqs.send(record_of(request)))
    before = reconciles(world)
    world.apply("web", ingress(tcp(443)) | {"tags": [{"key": "a", "value": "b"}]})
    world.run(300)
    assert metric(world, "event_messages_total", result="own") == 3
    assert reconciles(world) == before + 1


def test_another_operators_write_is_drift(world):
    open_port(world, userAgent="Boto3/1.45 sg-operator sg-operator-process/0123")
    wait_until_closed(world, within=1)


def test_messages_that_say_nothing_are_deleted_and_cost_no_call(world):
    mark = len(world.calls)
    world.sqs.send("{", record("sg-0ff"), record(world.group_id("web"), errorCode="Client.Denied"))
    world.run(100)
    assert (len(world.sqs), world.calls[mark:]) == (0, [])


def test_a_flood_costs_a_few_reads_and_holds_up_no_edit(world):
    for number in range(100):
        world.apply(f"g{number}", ingress(tcp(80)))
    world.converge()
    world.run(301)
    ids, mark = [world.group_id(f"g{number}") for number in range(100)] * 10, len(world.calls)
    world.sqs.send(*map(record, ids))
    world.run(300)

    calls = [each.name for each in world.calls[mark:]]
    assert set(calls) == {"DescribeSecurityGroups", "DescribeSecurityGroupRules"}
    assert len(calls) <= 100
    assert (len(world.sqs), world.sqs.calls.count("DeleteMessageBatch")) == (0, 100)

    world.sqs.send(*map(record, ids[:300]))
    world.run(1.2)
    world.apply("web", ingress(tcp(443)))
    world.wait_for("web", "Synced", within=1)


def test_messages_do_not_hurry_a_write_that_fails(world):
    world.faults.deny("AuthorizeSecurityGroupIngress")
    world.apply("web", ingress(tcp(80), tcp(443)))
    world.run(300)
    before = reconciles(world)
    for _ in range(20):
        world.sqs.send(record(world.group_id("web")))
        world.run(1)
    assert reconciles(world) <= before + 1


@pytest.mark.parametrize("action", ["ReceiveMessage", "DeleteMessageBatch"])
def test_a_failing_queue_is_reported_and_stops_nothing_else(world, action):
    world.sqs.denied.add(action)
    world.sqs.send(record("sg-0ff"))
    world.run(1)
    for _ in range(20):
        assert metric(world, "event_queue_failing") == 1
        world.run(7)
    world.apply("web", ingress(tcp(443)))
    world.converge(within=1)

    world.sqs.denied.clear()
    world.run_until(lambda: metric(world, "event_queue_failing") == 0, within=60)


def test_a_stream_of_messages_does_not_keep_the_sweep_from_a_group(world, monkeypatch):
    world.restart(drift_interval=30)
    world.run(301)
    monkeypatch.setattr("tests.support.world.loop.LATENCY", 0.05)
    while world.reason("web") != "NotConverging":
        if len(console.lines(world, "web")) == 1:
            open_port(world)
        world.run(2)
    console.open_port(world, "web", 3389)
    for _ in range(350):
        world.sqs.send(record(world.group_id("web")))
        world.run(0.1)
    assert len(console.lines(world, "web")) == 1


def test_messages_repeat_no_failing_write_whatever_reason_the_object_shows(world):
    world.faults.fail("AuthorizeSecurityGroupIngress", "InternalError", times=None)
    world.apply("web", ingress(tcp(80), tcp(443), from_groups(9, ref("absent"))))
    world.run(400)
    mark = world.faults.mark()
    for _ in range(50):
        world.sqs.send(record(world.group_id("web")))
        world.run(0.2)
    assert world.reason("web") == "ReferenceNotFound"
    assert len(world.faults.writes(since=mark)) <= 1
