"""Why a rule is still in EC2, or the brake delays a cut, in words for the object's user."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from more_itertools import map_reduce

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import APPROVED_ANNOTATION
from sg_operator.model.base.problem import Problem, Reason, inconclusive_problem, some_of
from sg_operator.model.group.request import Request
from sg_operator.model.group.rule_tags import Retag
from sg_operator.model.group.snapshot import Claim
from sg_operator.model.group.traces import Trace
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import Rule
from sg_operator.model.stored.history import History
from sg_operator.model.stored.kinds import KINDS
from sg_operator.model.stored.status import CutState, Status

_SENTENCES_SHOWN = 5
_RULES_SHOWN = 10


def held_problems(blockers: Mapping[LiveRule, Rule], traces: Mapping[Rule, Trace]) -> list[Problem]:
    """The problem that lists the held rules, and what each one waits for.

    `blockers` maps each held rule to one addition that it waits for.
    """
    pairs = sorted((live.rule, blocker) for live, blocker in blockers.items())
    replaced = [(rule, blocker) for rule, blocker in pairs if traces[rule].is_removed]
    given = map_reduce(
        (pair for pair in pairs if not traces[pair[0]].is_removed),
        lambda pair: pair[1].peer.value,
        lambda pair: pair[0],
    )
    sentences = [
        f"Keeping {rule} until its replacement, {blocker}, can be added."
        for rule, blocker in replaced[:_SENTENCES_SHOWN]
    ]
    if more := len(replaced[_SENTENCES_SHOWN:]):
        sentences.append(f"Keeping {more} more rules likewise.")
    sentences += (
        f"Keeping {some_of(rules, _RULES_SHOWN)}, as last given by {source}."
        for source, rules in given.items()
    )
    remedy = "Held rules go once you correct those additions, or take them out of the spec."
    return [inconclusive_problem(" ".join([*sentences, remedy]))] if sentences else []


def spared_problems(causes: Mapping[Rule, Problem]) -> list[Problem]:
    """The problems for the rules that a selector keeps, though it does not give them now.

    Each cause's message is a clause.
    """
    return [
        cause._replace(message=f"Keeping {_listed(rules)}: {cause.message.rstrip('.')}.")
        for cause, rules in sorted(map_reduce(causes, causes.__getitem__).items())
    ]


def claimed_problems(claims: Mapping[LiveRule, Claim], *, is_rule_set: bool) -> list[Problem]:
    """The problems for the rules that stay for another object, which cannot take them over yet."""
    awaited = {live.rule: claim.owner for live, claim in claims.items() if claim.is_awaited}
    problems = [
        Problem(
            Reason.REFERENCE_NOT_FOUND,
            f"Keeping {_listed(rules)} for {_name_of(owner)}, which may still be restored."
            " The operator waits 30 minutes at most. If the SecurityGroupRuleSet CRD is missing,"
            " that time starts when it is installed.",
        )
        for owner, rules in map_reduce(sorted(awaited), awaited.__getitem__).items()
    ]
    unready = {
        live.rule: claim.owner
        for live, claim in claims.items()
        if not (claim.can_inherit or claim.is_awaited)
    }
    if is_rule_set and unready:  # only a rule set hands its rules over, and so waits for an heir
        names = some_of(sorted(set(map(_name_of, unready.values()))))
        problems.append(
            inconclusive_problem(f"Waiting for {names} to take over {_listed(unready)}.")
        )
    return problems


def frozen_problems(rules: Sequence[LiveRule]) -> list[Problem]:
    """The problem that lists the rules which stay as they are while an object is refused."""
    message = f"Meanwhile these stay, unless they expire: {_listed(live.rule for live in rules)}."
    return [inconclusive_problem(message)] if rules else []


def unread_expiry_problems(history: History, now: datetime) -> list[Problem]:
    """The problem that lists expired rules by status alone, when the group cannot be read."""
    ended = history.ended_ids(now)
    named = _listed(shown.rule for shown in history.status.rules or () if shown.id in ended)
    message = f"The time of {named or 'some of its rules'} has passed."
    return [Problem(Reason.PROGRESSING, message)] if ended else []


def unmentioned_problems(rules: Sequence[LiveRule]) -> list[Problem]:
    """The problems for the rules that an adoption leaves, since its spec omits their direction."""
    by_direction = map_reduce((live.rule for live in rules), lambda rule: rule.traffic.direction)
    return [
        Problem(
            Reason.INVALID_SPEC,
            f"spec.{direction}Rules is omitted, so the adoption leaves these as they are:"
            f" {_listed(omitted)}. List the rules to keep, or write {direction}Rules: [] for none.",
        )
        for direction, omitted in sorted(by_direction.items())
    ]


def unremovable_problems(expired: Iterable[LiveRule]) -> list[Problem]:
    """The problems for a rule set's expired rules that it cannot remove, as others made them."""
    return [
        Problem(
            Reason.OWNERSHIP_CONFLICT,
            f"The time of {_listed(rules)} has passed, but {maker} made it, so this rule set cannot"
            " remove it. Revoke it by hand, or take the entry out of the spec to accept it.",
        )
        for maker, rules in sorted(map_reduce(expired, _maker_of, lambda live: live.rule).items())
    ]


def cannot_expire_warning(live: LiveRule, path: str) -> SpecWarning:
    """The warning that a rule set's entry has an end, but another writer made its rule."""
    message = (
        f"{_maker_of(live)} made {live.rule}, so this rule set cannot make it expire: have it"
        " removed there, and the rule set makes its own"
    )
    return SpecWarning(Code.CANNOT_EXPIRE, path, message)


def retag_denied_warnings(retags: Iterable[Retag]) -> list[SpecWarning]:
    """The warnings that IAM denies these updates of rules' tags, one for each tag key."""
    return [
        SpecWarning(
            Code.EXPIRY_NOT_TAGGED,
            "spec",
            f"IAM denies the update of the tag {key} on {_listed(rules)}. That matters only if"
            " this object loses its status: print the policy again with sg-operator iam-policy",
        )
        for key, rules in sorted(
            map_reduce(retags, lambda retag: retag.key, lambda retag: retag.live.rule).items()
        )
    ]


def _name_of(rule_set: Owner | None) -> str:
    """How a message names a rule set or, for None, the group's own object."""
    return f"the rule set {rule_set.key}" if rule_set else "the group's object"


def _maker_of(live: LiveRule) -> str:
    """How a message names whoever made a rule that no object of this cluster made."""
    return f"the cluster {live.owner.cluster}" if live.owner else "another writer"


def _listed(rules: Iterable[Rule]) -> str:
    return some_of(sorted(set(rules)), _RULES_SHOWN)


_CUTS_SHOWN = 10


def name_in_budget(key: Key) -> str:
    """An object's name in the brake's records and messages, such as `sg prod/web`."""
    return f"{KINDS[key.kind].short_name} {key.namespace}/{key.name}"


def describe_usage(counts: Mapping[str, int]) -> str:
    """The objects that use the budget, the largest user first. `counts` are by `name_in_budget`."""
    users = sorted(counts.items(), key=lambda user: (-user[1], user[0]))
    return some_of(f"{name} ({count})" for name, count in users if count)


def brake_problems(request: Request, status: Status, ids: Mapping[str, str]) -> list[Problem]:
    """The problems that say which of an object's cuts are stopped, and which are delayed.

    `ids` maps the description of each cut to its ID. A cut that status lacks has not been judged
    yet, and counts as delayed.
    """
    states = status.cut_states
    cuts = {text: states.get(cut_id) for text, cut_id in ids.items()}
    stopped = [text for text, state in cuts.items() if state is CutState.STOPPED]
    waiting = [text for text, state in cuts.items() if state in (None, CutState.WAITING)]
    key, settings, problems = request.resource.key, request.settings, []
    if stopped:
        command = (
            f"kubectl -n {key.namespace} annotate {KINDS[key.kind].short_name}/{key.name}"
            f' --overwrite {APPROVED_ANNOTATION}="$(date -u +%FT%TZ)"'
        )
        users = f" The budget was used by {status.budget_used_by}." if status.budget_used_by else ""
        message = (
            f"Stopped, since more than {settings.removal_budget} rules would be cut within ten"
            f" minutes: {some_of(stopped, _CUTS_SHOWN)}.{users} If that is a mistake, undo it. To"
            f" approve it, run: {command}"
        )
        problems.append(Problem(Reason.APPROVAL_REQUIRED, message))
    if waiting:
        message = (
            f"Waiting {settings.removal_delay.total_seconds():g} s (--removal-delay) before this"
            f" cuts traffic: {some_of(waiting, _CUTS_SHOWN)}."
        )
        problems.append(Problem(Reason.PROGRESSING, message, is_timed=None not in cuts.values()))
    return problems
