"""The judge must be able to fail: each classic mistake, put into the operator, is caught.

One fixed history shows all of them. In a long run, random histories must find each one too.
"""

import os

import pytest

from sg_operator.ec2.writer import Writer
from sg_operator.model.group.plan import GroupPlan
from sg_operator.reconcile.group.reconciler import Reconciler
from sg_operator.reconcile.rules.apply import RuleSync
from tests.promises.judge.verdicts import BrokenPromise, WrongPreview, WrongSweep
from tests.promises.machine import explore
from tests.promises.scenario import Scenario
from tests.promises.specs import Allow

OFFICE = "10.0.0.0/24"


def fixed_history():
    with Scenario() as scenario:
        scenario.apply("a", [Allow("tcp 80-81", OFFICE)])
        scenario.run(3)
        scenario.apply("a", [Allow("tcp 81-82", OFFICE)])
        scenario.run(3)
        scenario.apply("a", [Allow("tcp 83", OFFICE)], observe=True)
        scenario.rest()


def random_histories():
    explore(200, shrink=False)


@pytest.fixture(params=[fixed_history, *[random_histories] * ("PROMISES_STEPS" in os.environ)])
def play(request):
    return request.param


def test_the_operator_itself_passes_the_fixed_history():
    fixed_history()


def test_revoking_before_authorizing_is_caught(monkeypatch, play):
    apply = RuleSync._apply

    async def revoke_first(self, plan):
        await self._edits.remove(plan.removals())
        await apply(self, plan)

    monkeypatch.setattr(RuleSync, "_apply", revoke_first)
    with pytest.raises(BrokenPromise, match=r"promise 2: .* which cut"):
        play()


def test_tagging_after_the_create_is_caught(monkeypatch, play):
    create_group = Writer.create_group

    async def tag_afterwards(self, name, description, vpc_id, tags):
        group_id = await create_group(self, name, description, vpc_id, {"Name": name})
        await self.put_tags(group_id, tags)
        return group_id

    monkeypatch.setattr(Writer, "create_group", tag_afterwards)
    with pytest.raises(BrokenPromise, match=r"promise 1: .* belongs to no object"):
        play()


def test_a_preview_that_leaves_out_removals_is_caught(monkeypatch, play):
    lines = GroupPlan.lines

    def without_removals(self):
        return [each for each in lines(self) if not each.startswith("remove ")]

    monkeypatch.setattr(GroupPlan, "lines", without_removals)
    with pytest.raises(WrongPreview, match=r"not .*remove "):
        play()


def test_a_sweep_that_queues_whatever_is_not_ready_is_caught(monkeypatch, play):
    sweep = Reconciler.sweep

    async def queue_the_unready(self, ec2, resources, enqueue):
        for each in resources:
            if not each.is_ready:
                enqueue(each.key)
        return await sweep(self, ec2, resources, enqueue)

    monkeypatch.setattr(Reconciler, "sweep", queue_the_unready)
    with pytest.raises(WrongSweep, match="but a reconcile wrote nothing"):
        play()
