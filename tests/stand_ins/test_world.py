"""The other tests here prove something only if a crash is a crash and a bug is noticed."""

import asyncio

import pytest

from sg_operator.controller import controller
from sg_operator.reconcile.group import reconciler
from tests.support.world import Mishap, console


@pytest.mark.parametrize(
    ("mishap", "groups", "crashed"),
    [
        (Mishap.ERROR, 0, False),
        (Mishap.LOST_REPLY, 1, False),
        (Mishap.CRASH_BEFORE, 0, True),
        (Mishap.CRASH_AFTER, 1, True),
    ],
)
def test_a_mishap_keeps_the_reply_from_the_operator(world, mishap, groups, crashed):
    world.run(1)  # past the first sweep, which would cut the backoff short
    process, trap = world.operator.process, world.inject(mishap, "CreateSecurityGroup")
    world.apply("web")
    world.run_until(lambda: trap.hits)
    world.run(0.2)
    assert len(console.groups(world)) == groups
    assert world.group_id("web") is None
    assert process.alive != crashed


def test_nothing_gets_out_of_a_crashed_process(world, monkeypatch):
    unwound = []

    async def write_on_the_way_down(scope, writer):
        try:
            await asyncio.sleep(100)
        finally:
            unwound.append(scope)
            await scope.context.objects.set_finalizers(scope.request.resource, ["late"])

    monkeypatch.setattr(reconciler.Reconciler, "enforce", write_on_the_way_down)
    world.apply("web")
    world.run(1)
    world.operator.stop()
    world.run(200)
    assert unwound
    assert world.api.writes == []


@pytest.mark.parametrize("part", ["enforce", "sweep", "_log"])
def test_a_bug_in_the_operator_fails_the_test(world, monkeypatch, part):
    monkeypatch.setattr(
        controller if part == "_log" else reconciler.Reconciler, part, lambda *_: 1 / 0
    )
    world.apply("web")
    with pytest.raises(ZeroDivisionError):
        world.run(5)
