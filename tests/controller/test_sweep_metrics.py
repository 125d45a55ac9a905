"""The sweep's gauges, with no account to sweep and with one that fails."""

from tests.support.builders.classes import PAYMENTS, role
from tests.support.server import REGION
from tests.support.world import CLUSTER

TARGET = f"{REGION} as {role(PAYMENTS)['assumeRole']['roleARN']}"


def metric(world, name, **labels):
    return world.operator.process.metrics.registry.get_sample_value(f"sg_operator_{name}", labels)


def test_with_no_class_yet_no_sweep_is_overdue(make_world):
    world = make_world(classes=True)
    world.run(65)
    assert metric(world, "sweeps_total") == 3
    assert metric(world, "last_sweep_timestamp_seconds") > 0


def test_a_failing_account_is_named_and_freezes_no_gauge(make_world):
    world = make_world(classes=True)
    world.apply_class("default")
    world.apply_class("payments", role(PAYMENTS))
    world.run(65)
    assert metric(world, "sweep_failing", target=TARGET) == 0

    world.faults.fail("*", "UnauthorizedOperation", when=lambda call: call.access_key == PAYMENTS)
    owner = {"cluster": CLUSTER, "namespace": "default", "name": "lost"}
    world.ec2.seed_group("lost", tags={f"sg-operator.dev/{key}": v for key, v in owner.items()})
    sweeps = metric(world, "sweeps_total")
    world.run(90)
    assert metric(world, "sweeps_total") == sweeps + 3
    assert metric(world, "orphaned_groups") == 1
    assert metric(world, "sweep_failing", target=TARGET) == 1
    assert metric(world, "sweep_failing", target=REGION) == 0

    world.delete_class("payments")
    world.run(65)
    assert metric(world, "sweep_failing", target=TARGET) is None


def test_no_sweep_is_counted_while_every_account_fails(world):
    world.run(5)
    world.faults.fail("*", "UnauthorizedOperation")
    world.run(90)
    assert metric(world, "sweeps_total") == 1
