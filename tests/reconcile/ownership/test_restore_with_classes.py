"""Objects and classes can be restored in any order, with or without status."""

import pytest

from tests.support.builders.classes import PAYMENTS, role
from tests.support.builders.specs import MISSING_VPC, from_groups, ingress, ref, selector, tags, tcp
from tests.support.world import NAMESPACE, console

LEDGER = {"tier": "ledger"}


def lose_the_cluster(world):
    """Return every object and class, by name."""
    world.settle()
    world.operator.stop()
    backup = {name: body for (_, name), body in (world.api.objects | world.api.classes).items()}
    world.api.objects.clear()
    world.api.classes.clear()
    world.restart()
    return backup


def restore(world, body, with_status):
    """As Velero does: under a new UID."""
    metadata = body["metadata"] | {"uid": f"restored-{body['metadata']['uid']}"}
    status = body["status"] if with_status else {"observedGeneration": -1}
    key = metadata["namespace"], metadata["name"]
    world.api.store(key, body | {"metadata": metadata, "status": status})
    world.run(35)


@pytest.mark.parametrize("with_status", [False, True], ids=["no status", "status"])
@pytest.mark.parametrize(
    "order",
    [
        "default web ledger payments",
        "default ledger payments web",
        "default web payments ledger",
        "default ledger web payments",
        "default payments web ledger",
        "default payments ledger web",
        "web ledger payments default",
        "web default payments ledger",
        "ledger web default payments",
    ],
)
def test_any_order_across_accounts_writes_nothing_to_ec2(make_world, order, with_status):
    world = make_world(classes=True, consistency_window=2)
    world.ec2.peer(world.ec2.default_vpc_id(), world.ec2.default_vpc_id(account=PAYMENTS))
    world.apply_class("default", tags(centre="41"))
    world.apply_class("payments", role(PAYMENTS) | tags(centre="42"))
    world.apply("web", ingress(from_groups(80, selector(**LEDGER))))
    ledger = ingress(from_groups(443, ref("web"))) | {"className": "payments"}
    world.apply("ledger", ledger, labels=LEDGER)
    world.converge()
    backup, mark = lose_the_cluster(world), world.faults.mark()

    for name in order.split():
        restore(world, backup[name], with_status)
    world.converge()
    assert console.actions(world.faults.writes(since=mark)) == []
    for name in ("web", "ledger"):
        assert world.group_id(name) == backup[name]["status"]["id"]
    assert console.lines(world, "web") == {f"in tcp 80 {world.group_id('ledger')}"}


@pytest.mark.parametrize("order", ["web default", "default web"])
def test_a_restored_group_does_not_join_a_class_that_refuses_its_vpc(make_world, order):
    world = make_world(classes=True)
    world.apply_class("default")
    world.apply("web", ingress(tcp(443)))
    backup, mark = lose_the_cluster(world), world.faults.mark()
    backup["default"] |= {"spec": {"vpcIDs": [MISSING_VPC]} | tags(centre="42")}

    for name in order.split():
        restore(world, backup[name], with_status=False)
    assert world.reason("web") == "PolicyViolation"
    assert "className" not in world.api.objects[NAMESPACE, "web"]["status"]
    assert world.faults.writes(since=mark) == []
