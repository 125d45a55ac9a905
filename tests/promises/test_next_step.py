"""Random edits, each made from rest: `plan --base` of one is what the operator then does."""

import random
from functools import partial
from unittest import mock

import pytest

from sg_operator.forecast.ec2 import ForecastEc2
from tests.promises.checks.previews import check_next_step
from tests.promises.judge.manifest import is_deleting
from tests.promises.judge.verdicts import WrongPreview
from tests.promises.scenario import Scenario
from tests.promises.specs import Allow, key_of

OFFICE = "10.0.0.0/24"
SEEDS = range(6)
GROUPS, RULE_SETS = ["a", "b", "c", "other/d"], ["r", "s", "other/t"]
SERVICES = ["tcp 80", "tcp 80-81", "tcp 81-82", "all"]
PEERS = [OFFICE, "10.0.0.0/16", "self", "set x", "tier web", "name eks", "ref a", "ref b", "vpc"]
TARGETS = ["name eks", "ref a", "ref b"]


def draw_edit(scenario, chance):
    """What one pull request might do to one object."""
    name = chance.choice([*GROUPS, *RULE_SETS, "x"])
    if name == "x":
        addresses = chance.sample([OFFICE, "10.0.1.0/24"], chance.randint(0, 2))
        return partial(scenario.apply_set, name, dict.fromkeys(addresses))
    body = scenario.holders.get(key_of(name))
    if body and (is_deleting(body) or chance.random() < 0.25):  # no manifest undoes a deletion
        return partial(scenario.delete, name)
    rules = [
        Allow(
            *(chance.choice(values) for values in (SERVICES, PEERS, ["", "one"])),
            until=chance.choice([None, None, -1, 10800]),
        )
        for _ in range(chance.randint(0, 3))
    ]
    fields = {"observe": chance.random() < 0.1, "paused": chance.random() < 0.1}
    if name in RULE_SETS:
        fields["target"] = chance.choice(TARGETS)
    else:
        fields["tier"], fields["accepts"] = chance.choice(["web", "db"]), chance.random() < 0.7
        fields["tags"] = chance.choice([{}, {"team": "x"}])
    return partial(scenario.apply, name, rules, **fields)


def play_planned_history(seed, steps=25):
    """Return how many of the steps were compared with their plans."""
    chance = random.Random(seed)
    with Scenario(classes=seed % 3 == 1, budget=2 if seed % 3 == 2 else 0) as scenario:
        for name in ("default", "team") if scenario.has_classes else ():
            scenario.apply_class(name)
        scenario.create_foreign_group("eks")
        scenario.run(3)
        try:
            return sum(check_next_step(scenario, draw_edit(scenario, chance)) for _ in range(steps))
        except WrongPreview as error:
            error.add_note("\n".join(scenario.history))
            raise


@pytest.mark.parametrize("seed", SEEDS)
def test_plan_of_each_next_step_is_what_the_operator_then_does(seed):
    assert play_planned_history(seed) >= 20


def test_a_forecast_that_forgets_its_own_changes_is_caught():
    with mock.patch.object(ForecastEc2, "apply"), pytest.raises(WrongPreview):
        list(map(play_planned_history, SEEDS))
