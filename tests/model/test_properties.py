from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sg_operator.model.base.key import Key
from sg_operator.model.desired import Subject, resolve
from sg_operator.model.live import LiveRule
from sg_operator.model.normalise import normalise
from sg_operator.model.plan import plan_rules
from tests.support.strategies import OWN_ID, live_rules, meanings, spellings, written_back

repeatable = settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)


def desired(spec):
    subject = Subject(Key("shop", "web"), OWN_ID, "web")
    return resolve(normalise(spec).rules, subject, directory=None).rules  # no spec has references


def changes(plan):
    """The plan without what only says how a rule was written: its path and its account."""
    return replace(plan, add=tuple(each._replace(path="", user_id=None) for each in plan.add))


def applied(plan, live):
    rules = {each.id: each for each in live}
    for index, each in enumerate(plan.add):
        rules[f"new-{index}"] = LiveRule(f"new-{index}", each.rule, each.description, managed=True)
    for each in plan.mark:
        rules[each.id] = rules[each.id]._replace(managed=True)
    for each, text in plan.describe:
        rules[each.id] = rules[each.id]._replace(description=text)
    for each in plan.remove:
        del rules[each.id]
    return list(rules.values())


@repeatable
@given(meanings().flatmap(spellings))
def test_normalising_is_idempotent(spec):
    once = normalise(spec)
    twice = normalise(written_back(once))
    assert [each._replace(path="") for each in twice.rules] == [
        each._replace(path="") for each in once.rules
    ]
    assert twice.warnings == ()


@repeatable
@given(meanings(), st.data())
def test_every_spelling_means_the_rules_that_it_spells(meaning, data):
    rules = desired(data.draw(spellings(meaning)))
    assert sorted((each.rule, each.description) for each in rules) == sorted(meaning.items())


@repeatable
@given(meanings(), st.data())
def test_respelling_regrouping_and_reordering_never_change_a_plan(meaning, data):
    live = data.draw(live_rules(meaning))
    one = plan_rules(desired(data.draw(spellings(meaning))), live)
    other = plan_rules(desired(data.draw(spellings(meaning))), data.draw(st.permutations(live)))
    assert changes(one) == changes(other)


@repeatable
@given(meanings(), st.data())
def test_after_a_plan_is_applied_the_next_is_empty(meaning, data):
    before = data.draw(live_rules(meaning))
    wanted = desired(data.draw(spellings(meaning)))
    after = applied(plan_rules(wanted, before), before)

    assert not plan_rules(wanted, after)
    assert sorted((each.rule, each.description) for each in after) == sorted(meaning.items())
    assert {each.id for each in before if each.rule in meaning} <= {each.id for each in after}
