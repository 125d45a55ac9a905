"""Joining and leaving a class, and classes that tighten or break."""

import pytest

from tests.support.builders.classes import PAYMENTS, role
from tests.support.builders.specs import OFFICE, from_groups, ingress, ranges, ref, tags, tcp
from tests.support.strict_ec2 import ACCOUNT
from tests.support.world import NAMESPACE, Mishap, World, console

HTTPS = ingress(tcp(443))
PAYMENTS_ONLY = {"namespaceSelector": {"matchLabels": {"team": "payments"}}}
OTHER_VPC_ONLY = {"vpcIDs": ["vpc-0123456789abcdef0"]}


@pytest.fixture
def world(make_world):
    return make_world(classes=True)


@pytest.fixture
def older(make_world):
    """With a group from before --classes."""
    world = make_world()
    world.apply("web", HTTPS)
    world.converge()
    return world


def finalizers(world, name):
    return world.get_class(name)["metadata"].get("finalizers", [])


@pytest.mark.parametrize("refusal", [PAYMENTS_ONLY, OTHER_VPC_ONLY, {"regoin": "eu-west-1"}])
def test_an_older_group_does_not_join_a_class_that_refuses_it(older, refusal):
    older.apply_class("default", refusal | role(ACCOUNT) | tags(team="payments"))
    older.apply_class("home")
    mark = older.faults.mark()
    older.restart(classes=True)
    older.settle()
    assert older.reason("web") == "PolicyViolation"
    assert "className" not in older.status("web")
    assert finalizers(older, "default") == []

    console.open_port(older, "web", 22)
    older.settle()
    (repair,) = older.faults.writes(since=mark)
    assert (repair.action, repair.access_key == ACCOUNT) == ("RevokeSecurityGroupIngress", False)

    older.apply("web", HTTPS | {"className": "home"})
    older.converge()
    assert older.status("web")["className"] == "home"


def test_a_member_that_its_class_comes_to_refuse_can_still_be_deleted(world):
    world.api.label_namespace(NAMESPACE, {"team": "payments"})
    world.apply_class("default", role(PAYMENTS) | PAYMENTS_ONLY)
    world.apply("web", HTTPS)
    world.converge()

    world.api.label_namespace(NAMESPACE, {})
    assert "does not allow the namespace" in world.wait_for("web", "PolicyViolation")
    world.delete_class("default")
    world.settle()
    assert finalizers(world, "default") == [f"in-use.sg-operator.dev/{NAMESPACE}"]
    world.delete("web")
    world.run_until(lambda: world.get_class("default") is None)
    assert console.groups(world, account=PAYMENTS) == []


def misspell(world, spec):
    world.apply_class("default", spec | {"gaurdrails": {}})


def force_away(world, _):
    body = world.get_class("default")
    body["metadata"] |= {"finalizers": [], "deletionTimestamp": "2030-01-01T00:00:00Z"}
    world.api.store(("", "default"), body)


@pytest.mark.parametrize("mishap", [misspell, force_away])
def test_a_broken_class_takes_no_tag_from_its_groups(world, mishap):
    spec = tags(centre="42", team="payments")
    world.apply_class("default", spec)
    world.apply("web", HTTPS | tags(team="mine"))
    world.converge()

    mark = world.faults.mark()
    mishap(world, spec)
    world.wait_for("web", "PolicyViolation")
    world.settle()
    assert world.faults.writes(since=mark) == []

    world.apply_class("default", tags(team="payments"))
    world.converge()
    assert console.actions(world.faults.writes(since=mark)) == ["DeleteTags"]
    assert "centre" not in console.group(world, "web").tags


def test_a_forbidden_rule_that_someone_removes_is_not_put_back(world):
    world.apply_class("default")
    world.apply("web", ingress(tcp(22, **ranges("0.0.0.0/0")), tcp(443)))
    world.converge()
    world.apply_class("default", {"guardrails": {"trustedCIDRs": [OFFICE]}})
    world.wait_for("web", "PolicyViolation")

    for line in console.lines(world, "web"):
        console.revoke(world, "web", line)
    world.run(400)
    assert console.lines(world, "web") == {f"in tcp 443 {OFFICE}"}


def test_a_forbidden_rule_is_still_reported_while_it_is_held(world):
    world.apply_class("default")
    world.apply("web", ingress(tcp(22, **ranges("0.0.0.0/0"))))
    world.converge()
    world.apply_class("default", {"guardrails": {}})
    world.apply("web", ingress(from_groups(22, ref("nobody"))))
    world.settle()
    assert world.reason("web") == "PolicyViolation"
    assert "ingress tcp 22 from 0.0.0.0/0 is held" in world.message("web")


def test_a_member_whose_class_and_role_are_gone_names_the_class(world):
    world.apply_class("default", role(PAYMENTS))
    world.apply("web", HTTPS)
    world.converge()
    force_away(world, None)
    assert "no class default" in world.wait_for("web", "PolicyViolation")


def test_an_object_that_comes_too_late_does_not_hold_a_deleted_class(world):
    world.apply_class("default")
    world.apply("web", HTTPS)
    world.converge()
    world.delete_class("default")
    world.run(1)
    world.apply("late", HTTPS)
    assert "being deleted" in world.wait_for("late", "PolicyViolation")
    world.delete("web")
    world.run_until(lambda: world.get_class("default") is None)


def test_deleting_a_restored_object_waits_for_its_class(world):
    world.apply_class("default")
    world.apply("web", HTTPS)
    world.converge()
    world.operator.stop()
    world.api.classes.clear()
    world.api.store((NAMESPACE, "web"), world.get("web") | {"status": {"observedGeneration": -1}})
    world.restart()
    world.delete("web")
    assert "no class default" in world.wait_for("web", "DeletionBlocked")

    world.apply_class("default")
    world.run_until(lambda: world.get("web") is None)
    assert console.groups(world) == []


@pytest.mark.parametrize("edit", [{"className": "default"}, {}], ids=["changed", "removed"])
@pytest.mark.parametrize("code", ["Unavailable", "UnauthorizedOperation"], ids=["doubt", "refusal"])
def test_the_class_can_be_corrected_after_a_create_that_failed(world, code, edit):
    world.apply_class("default")
    world.apply_class("payments", role(PAYMENTS))
    with world.faults.fail("CreateSecurityGroup", code):
        world.apply("web", HTTPS | {"className": "payments"})
        world.run(20)
        world.apply("web", HTTPS | edit)
        world.run(1)
    world.converge()
    assert console.group_ids(world) == [world.group_id("web")]
    assert console.groups(world, account=PAYMENTS) == []


def test_a_class_that_is_edited_after_a_lost_reply_makes_no_second_group(world):
    world.apply_class("default")
    world.apply_class("payments", role(PAYMENTS))
    world.lag(30)
    world.inject(
        Mishap.LOST_REPLY,
        "CreateSecurityGroup",
        then=lambda: world.apply("web", HTTPS | {"className": "default"}),
    )
    world.apply("web", HTTPS | {"className": "payments"})
    assert "class payments" in world.wait_for("web", "ImmutableFieldChanged")
    world.settle()
    assert (console.groups(world), len(console.groups(world, account=PAYMENTS))) == ([], 1)


def test_at_rest_nothing_is_written_to_a_class_or_its_groups(world):
    world.apply_class("default", role(PAYMENTS) | tags(team="payments") | {"region": "eu-west-1"})
    world.apply("web", HTTPS)
    world.settle()
    assert world.get_class("default")["status"]["groupCount"] == 1

    mark, writes = world.faults.mark(), len(world.api.writes)
    world.run(100)
    world.restart()
    world.run(100)
    assert (world.faults.writes(since=mark), world.api.writes[writes:]) == ([], [])


def test_shards_hold_a_class_for_their_own_namespaces(make_world):
    world = make_world(classes=True, namespaces=("shop",))
    world.add_operator(classes=True, namespaces=("bank",))
    world.apply_class("default")
    for namespace in ("shop", "bank"):
        world.apply("web", HTTPS, namespace=namespace)
    world.settle()
    assert world.get_class("default")["status"]["usage"] == {"shop": 1, "bank": 1}

    world.delete_class("default")
    world.delete("web", "shop")
    world.settle()
    assert finalizers(world, "default") == ["in-use.sg-operator.dev/bank"]
    world.delete("web", "bank")
    world.run_until(lambda: world.get_class("default") is None)


def live_and_die_in_a_class(mishap=None, position=0):
    """Return the number of calls that it took."""
    where = {"account": PAYMENTS, "region": "eu-west-1"}
    with World(classes=True, consistency_window=6) as world:
        world.apply_class("default", role(PAYMENTS) | {"region": "eu-west-1"})
        world.run(1)
        start = len(world.calls)
        trap = mishap and world.inject(mishap, skip=position)

        def class_outlasts_the_group(_call):
            assert finalizers(world, "default")

        world.after_write.append(class_outlasts_the_group)
        world.apply("web", HTTPS)
        world.converge()
        assert [each.id for each in console.groups(world, **where)] == [world.group_id("web")]
        world.delete_class("default")
        world.delete("web")
        world.run_until(lambda: world.get_class("default") is None)
        assert (console.groups(world), console.groups(world, **where)) == ([], [])
        assert not trap or trap.hits == 1
        return len(world.calls) - start


@pytest.mark.parametrize("mishap", Mishap, ids=lambda each: each.value)
def test_a_mishap_at_any_call_loses_neither_the_class_nor_the_group(mishap):
    for position in range(live_and_die_in_a_class()):
        live_and_die_in_a_class(mishap, position)
