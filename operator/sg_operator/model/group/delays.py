"""Why a rule is still in EC2, in words for the object's user. Each message names the rule."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from more_itertools import map_reduce

from sg_operator.model.base.problem import Problem, Reason, lagging, some_of
from sg_operator.model.group.rule_tags import Retag
from sg_operator.model.group.snapshot import Claim
from sg_operator.model.group.traces import Trace
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import Rule
from sg_operator.model.stored.history import History

_SENTENCES_SHOWN = 5
_RULES_SHOWN = 10


def held(holders: Mapping[LiveRule, Rule], traces: Mapping[Rule, Trace]) -> list[Problem]:
    """Takes each held rule with one addition that it waits for."""
    pairs = sorted((live.rule, holder) for live, holder in holders.items())
    replaced = [(rule, holder) for rule, holder in pairs if traces[rule].is_removed]
    given = map_reduce(
        (pair for pair in pairs if not traces[pair[0]].is_removed),
        lambda pair: pair[1].peer.value,
        lambda pair: pair[0],
    )
    sentences = [
        f"Keeping {rule} until its replacement, {holder}, can be added."
        for rule, holder in replaced[:_SENTENCES_SHOWN]
    ]
    if more := len(replaced[_SENTENCES_SHOWN:]):
        sentences.append(f"Keeping {more} more rules likewise.")
    sentences += (
        f"Keeping {some_of(rules, _RULES_SHOWN)}, as last given by {source}."
        for source, rules in given.items()
    )
    remedy = "Held rules go once you correct those additions, or take them out of the spec."
    return [lagging(" ".join([*sentences, remedy]))] if sentences else []


def spared(causes: Mapping[Rule, Problem]) -> list[Problem]:
    """For the rules that a selector keeps. Each cause's message is a clause."""
    return [
        cause._replace(message=f"Keeping {_listed(rules)}: {cause.message.rstrip('.')}.")
        for cause, rules in sorted(map_reduce(causes, causes.__getitem__).items())
    ]


def claimed(claims: Mapping[LiveRule, Claim], *, is_rule_set: bool) -> list[Problem]:
    """For the rules that stay for another object, which cannot look after them yet."""
    awaited = {live.rule: claim.owner for live, claim in claims.items() if claim.is_awaited}
    problems = [
        Problem(
            Reason.REFERENCE_NOT_FOUND,
            f"Keeping {_listed(rules)} for {_name_of(owner)}, which may still be restored."
            " It waits 30 minutes at most, once the CRD of rule sets is installed.",
        )
        for owner, rules in map_reduce(sorted(awaited), awaited.__getitem__).items()
    ]
    unready = {e.rule: c.owner for e, c in claims.items() if not (c.can_inherit or c.is_awaited)}
    if is_rule_set and unready:
        names = some_of(sorted(set(map(_name_of, unready.values()))))
        problems.append(lagging(f"Waiting for {names} to take over {_listed(unready)}."))
    return problems


def frozen(rules: Sequence[LiveRule]) -> list[Problem]:
    """For an object that is refused."""
    message = f"Meanwhile these stay, unless they expire: {_listed(live.rule for live in rules)}."
    return [lagging(message)] if rules else []


def unseen(history: History, now: datetime) -> list[Problem]:
    """For an object whose group cannot be read, so that only its status tells what is overdue."""
    ended = history.ended_ids(now)
    named = _listed(shown.rule for shown in history.status.rules or () if shown.id in ended)
    message = f"The time of {named or 'some of its rules'} has passed."
    return [Problem(Reason.PROGRESSING, message)] if ended else []


def unmentioned(rules: Sequence[LiveRule]) -> list[Problem]:
    by_direction = map_reduce((live.rule for live in rules), lambda rule: rule.traffic.direction)
    return [
        Problem(
            Reason.INVALID_SPEC,
            f"spec.{direction}Rules is omitted, so the adoption leaves these as they are:"
            f" {_listed(its)}. List the rules to keep, or write {direction}Rules: [] for none.",
        )
        for direction, its in sorted(by_direction.items())
    ]


def beyond_reach(expired: Iterable[LiveRule]) -> list[Problem]:
    return [
        Problem(
            Reason.OWNERSHIP_CONFLICT,
            f"The time of {_listed(rules)} has passed, but {maker} made it, so this rule set cannot"
            " remove it. Revoke it by hand, or take the entry out of the spec to accept it.",
        )
        for maker, rules in sorted(map_reduce(expired, _maker_of, lambda e: e.rule).items())
    ]


def cannot_expire(live: LiveRule, path: str) -> SpecWarning:
    message = (
        f"{_maker_of(live)} made {live.rule}, so this rule set cannot make it expire: have it"
        " removed there, and the rule set makes its own"
    )
    return SpecWarning(Code.CANNOT_EXPIRE, path, message)


def not_tagged(retags: Iterable[Retag]) -> list[SpecWarning]:
    return [
        SpecWarning(
            Code.EXPIRY_NOT_TAGGED,
            "spec",
            f"IAM denies the update of the tag {key} on {_listed(rules)}. That matters only if"
            " this object loses its status: print the policy again with sg-operator iam-policy",
        )
        for key, rules in sorted(map_reduce(retags, lambda e: e.key, lambda e: e.live.rule).items())
    ]


def _name_of(rule_set: Owner | None) -> str:
    return f"the rule set {rule_set.key}" if rule_set else "the group's object"


def _maker_of(live: LiveRule) -> str:
    return f"the cluster {live.owner.cluster}" if live.owner else "another writer"


def _listed(rules: Iterable[Rule]) -> str:
    return some_of(sorted(set(rules)), _RULES_SHOWN)
