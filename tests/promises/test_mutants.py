"""The machine must be able to fail: each classic mistake, put into the operator, is caught."""

import pytest

from sg_operator.ec2.writer import Writer
from sg_operator.reconcile.rules.apply import RuleSync
from tests.promises.judge.verdicts import BrokenPromise
from tests.promises.machine import explore


def test_revoking_before_authorizing_is_caught(monkeypatch):
    apply = RuleSync._apply

    async def revoke_first(self, plan):
        await self._edits.remove(plan.removals())
        await apply(self, plan)

    monkeypatch.setattr(RuleSync, "_apply", revoke_first)
    with pytest.raises(BrokenPromise, match=r"promise 2: .* which cut"):
        explore(200, shrink=False)


def test_tagging_after_the_create_is_caught(monkeypatch):
    create_group = Writer.create_group

    async def tag_afterwards(self, name, description, vpc_id, tags):
        group_id = await create_group(self, name, description, vpc_id, {"Name": name})
        await self.put_tags(group_id, tags)
        return group_id

    monkeypatch.setattr(Writer, "create_group", tag_afterwards)
    with pytest.raises(BrokenPromise, match=r"promise 1: .* belongs to no object"):
        explore(200, shrink=False)
