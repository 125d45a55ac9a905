"""A failed, partial or stale read never counts as absence, and never undoes a newer write."""

import pytest

from tests.support.builders.specs import OFFICE, ingress, ranges, tcp
from tests.support.world import Mishap, console

GROUPS, RULES = "DescribeSecurityGroups", "DescribeSecurityGroupRules"
NARROW, WIDE = (ingress(tcp(443, **ranges(each))) for each in ("10.1.0.0/24", "10.1.0.0/23"))
NARROW_LINE, WIDE_LINE = "in tcp 443 10.1.0.0/24", "in tcp 443 10.1.0.0/23"


def established(world, spec):
    """Leave the group old enough for a miss to mean something, and return the log's position."""
    world.apply("web", spec)
    world.converge()
    world.run(301)
    return world.faults.mark()


def poke(world):
    annotations = {"sg-operator.dev/reconcile-requested-at": str(world.now)}
    world.apply("web", world.get("web")["spec"], annotations=annotations)


def hide_groups(world, pattern):
    """Each lookup by ID takes one value of `pattern`, and finds nothing if it is true."""

    def staleness(request):
        by_id = request.action == GROUPS and "group-id" in str(request.params)
        return world.ec2.lag if by_id and pattern and pattern.pop(0) else 0

    world.ec2.lag, world.ec2.staleness = 800, staleness
    return pattern


@pytest.mark.parametrize("action", [GROUPS, RULES])
@pytest.mark.parametrize(
    "code", ["InternalError", "RequestLimitExceeded", "UnauthorizedOperation", "AuthFailure"]
)
def test_failed_reads_cause_no_write(make_world, action, code):
    world = make_world(consistency_window=10, drift_interval=100)
    mark = established(world, NARROW)
    group_id = world.group_id("web")
    with world.faults.fail(action, code):
        poke(world)
        world.run(30)
        assert code in world.message("web")
    world.converge()
    assert world.group_id("web") == group_id
    assert world.faults.writes(since=mark) == []


def test_failed_reads_do_not_let_a_deleted_object_go(world):
    established(world, {})
    with world.faults.fail(GROUPS, "InternalError"):
        world.delete("web")
        world.run(400)
        assert world.get("web")
    world.converge()
    assert console.groups(world) == []


def test_every_page_is_read_even_after_an_empty_one(make_world):
    world = make_world(ec2={"page_size": 2, "empty_pages": True}, drift_interval=100)
    mark = established(world, ingress(*map(tcp, range(1, 6))))
    world.restart()
    poke(world)
    world.run(5)
    assert any("NextToken" in each.params for each in world.faults.calls(RULES, since=mark))
    assert world.faults.writes(since=mark) == []
    assert world.status("web")["ingressRuleCount"] == 5


@pytest.mark.parametrize("action", [GROUPS, RULES])
def test_a_read_that_fails_on_a_later_page_is_not_used(make_world, action):
    world = make_world(ec2={"page_size": 2, "empty_pages": True}, drift_interval=100)
    mark = established(world, ingress(*map(tcp, range(1, 6))))
    world.faults.fail(action, "InternalError", when=lambda call: "NextToken" in call.params)
    poke(world)
    world.wait_for("web", "AWSError")
    world.run(100)
    assert world.faults.writes(since=mark) == []
    assert world.status("web")["ingressRuleCount"] == 5


def test_a_new_group_that_comes_and_goes_is_created_once(world):
    """Reported in hashicorp/terraform-provider-aws#21628."""
    unused = hide_groups(world, [True, False, True, False])
    world.apply("web", NARROW)
    world.converge()
    poke(world)
    world.settle()
    assert unused == []
    assert len(world.faults.calls("CreateSecurityGroup")) == 1
    assert world.reason("web") == "Synced"


def test_one_miss_of_an_old_group_is_not_absence(world):
    mark = established(world, NARROW)
    unused = hide_groups(world, [True, False])
    poke(world)
    world.run(5)
    assert unused == []
    assert world.faults.writes(since=mark) == []
    assert "Recreated" not in {each["reason"] for each in world.events("web")}


def test_a_new_group_is_not_absent_before_the_window_has_passed(world):
    world.apply("web")
    world.converge()
    lost = world.group_id("web")
    world.client.delete_security_group(GroupId=lost)
    world.run(295)
    assert console.groups(world) == []
    world.run(65)
    assert console.group_ids(world) == [world.group_id("web")] != [lost]


def test_a_rule_that_is_invisible_for_minutes_causes_no_failure_or_churn(world):
    """Reported in hashicorp/terraform#6256."""
    mark = established(world, {})
    world.lag(150)
    world.apply("web", ingress(tcp(22)))
    world.converge(within=5)
    version = world.get("web")["metadata"]["resourceVersion"]
    world.run(400)
    assert console.actions(world.faults.writes(since=mark)) == ["AuthorizeSecurityGroupIngress"]
    assert console.lines(world, "web") == {f"in tcp 22 {OFFICE}"}
    assert world.get("web")["metadata"]["resourceVersion"] == version


@pytest.mark.parametrize("restart", [False, True])
def test_an_edit_is_reverted_while_reads_show_both_rules(world, restart):
    established(world, NARROW)
    gaps = console.gaps(world, "web", NARROW_LINE, WIDE_LINE)
    with world.inject(Mishap.ERROR, "RevokeSecurityGroupIngress", times=None):
        world.apply("web", WIDE)
        world.run(210)
    assert console.lines(world, "web") == {NARROW_LINE, WIDE_LINE}
    world.lag(200)
    world.converge()
    assert console.lines(world, "web") == {WIDE_LINE}

    world.apply("web", NARROW)
    if restart:
        world.restart()
    world.run(250)
    world.converge()
    assert gaps == []
    assert console.lines(world, "web") == {NARROW_LINE}


def test_a_description_is_reverted_while_reads_show_the_first_one(world):
    def described(text):
        return ingress(tcp(22, ipRanges=[{"cidrIP": OFFICE, "description": text}]))

    established(world, described("first"))
    world.lag(100)
    world.apply("web", described("second"))
    world.converge()
    world.apply("web", described("first"))
    world.converge()
    assert console.lines(world, "web") == {f"in tcp 22 {OFFICE} (first)"}
