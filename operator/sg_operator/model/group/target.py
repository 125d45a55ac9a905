"""Which group a rule set means, and whether it may put rules there."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.declared import GroupName, ObjectRef
from sg_operator.model.desired import Desired, delayed, not_there
from sg_operator.model.group import refusals
from sg_operator.model.group.choose import Action, Choice, join_class
from sg_operator.model.group.claims import withheld_consent
from sg_operator.model.group.observed import with_identity, without_previewed_group, without_rules
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import GroupTags
from sg_operator.model.policy.permit import Permit, violation
from sg_operator.model.rule import Peer
from sg_operator.model.stored.history import for_another_group
from sg_operator.model.stored.status import Status


class Host(NamedTuple):
    """A rule set's target."""

    group: LiveGroup
    owner: Request | None = None  # of the SecurityGroup here that owns it, if that can be seen

    def refusal_of(self, namespace: str) -> str | None:
        return withheld_consent(self.owner.resource if self.owner else None, namespace)


def not_found(name: str, cause: str) -> Problem:
    return Problem(Reason.REFERENCE_NOT_FOUND, f"Cannot find {name} (spec.target): {cause}.")


def may_mean(request: Request, host: Host) -> bool:
    """Whether the target's description fits this group. It may fit others too."""
    declared, group = request.declared, host.group
    is_near = declared.vpc_id in (None, group.vpc_id)
    match declared.target:
        case Peer(_, group_id):
            return group_id == group.id
        case GroupName(name):
            return is_near and name.lower() == group.name.lower()
        case GroupTags() as tags:
            return is_near and tags.matches(group.tags)
        case ObjectRef() as reference if host.owner:
            return reference.key(request.resource.key) == host.owner.resource.key
    # A SecurityGroup that only observes a group leaves no tags on it.
    return isinstance(declared.target, ObjectRef) and request.resource.status.id == group.id


def choose_target(request: Request, status: Status, host: Host) -> Choice:
    group, namespace = host.group, request.resource.key.namespace
    is_attached = bool(status.owned) and status.id == group.id
    status = without_previewed_group(status)
    if group.owner and group.owner.cluster != request.owner.cluster:
        message = (
            f"{group.id} belongs to {group.owner}, whose operator would remove these rules."
            " Declare them in that cluster."
        )
        return Choice.refusal(status, Problem(Reason.OWNERSHIP_CONFLICT, message))
    if cause := host.refusal_of(namespace):  # the group's object then removes the rules
        return Choice.refusal(without_rules(status) if is_attached else status, violation(cause))
    ban = request.permit.in_vpc(group.vpc_id).ban or _ban(request, host)
    if ban and not is_attached:
        return Choice.refusal(status, violation(ban))
    if mismatch := refusals.class_mismatch(request, status):
        return Choice.refusal(status, mismatch)

    waiting: list[Problem] = []
    if not request.only_observes:
        try:
            status, waiting = join_class(request, status)
        except ProblemError as error:
            return Choice.refusal(status, error.problem)
    if not is_attached:
        status = _moved(status, group).but(owned=bool(status.owned) or not request.only_observes)
    # The guardrails of the group's own class hold, whoever adds the rule.
    limits = [Permit(host.owner.permit.policy if host.owner else None, ban)]
    status = with_identity(status, group).but(region=request.region)
    return Choice(Action.USE, status, waiting, group, group.name, group.vpc_id, limits=limits)


def kept_back(request: Request, refusal: Choice, present: Host) -> Choice:
    """For a rule set whose new target refuses it. Its present one can only lose rules."""
    choice = choose_target(request, refusal.status, present)
    if choice.action is Action.REFUSE:
        return refusal
    ban = Permit(ban=f"the former target, {present.group.id}, gets no new rule")
    problems = [*refusal.problems, *choice.problems]
    return replace(choice, problems=problems, limits=[*choice.limits, ban], is_kept_back=True)


def left_behind(plan: GroupPlan, *, is_forecast: bool) -> Desired:
    """What a former target should have: nothing, once the present one has all the rules.

    A forecast takes it that EC2 will accept the additions.
    """
    cause = "the new target does not have it yet"
    missing = [
        not_there(wanted, cause) if wanted.rule in plan.dangling else delayed(wanted, cause)
        for wanted in (() if is_forecast else plan.rules.add)
    ]
    return Desired(
        (),
        [*plan.desired.unresolved, *missing],
        expired=plan.desired.expired,
        sources=plan.desired.sources,
        ended=plan.desired.ended,
    )


def former_lines(plans: Iterable[GroupPlan]) -> list[str]:
    return [f"{line} in {e.snapshot.choice.status.id}" for e in plans for line in e.lines()]


def on_former_target(status: Status, group: LiveGroup) -> Choice:
    """Status lists the rules of one group only."""
    status = status if status.id == group.id else _leaving_group(status).but(id=group.id)
    return Choice(Action.USE, status, (), group, group.name, group.vpc_id)


def _ban(request: Request, host: Host) -> str | None:
    """Like a class's ban, it stops additions and removes nothing."""
    group, policy = host.group, request.permit.policy
    owner = host.owner.owner if host.owner else group.owner
    if host.owner and not host.owner.permit.knows_tags:  # so its guardrails are not known either
        return host.owner.permit.ban
    if owner is None:
        if policy is None or policy.allows_rules_on(group):
            return None
        return (
            f"the class {policy.name} does not allow rules on {group.id}: ask its owners to add"
            " the group to ruleTargets"
        )
    if owner.namespace == request.owner.namespace or (
        host.owner and not host.owner.resource.errors
    ):
        return None
    return (
        f"the SecurityGroup {owner.key}, whose spec.acceptRulesFrom must list this namespace, is"
        " missing, invalid or not watched: ask its owners"
    )


def _moved(status: Status, group: LiveGroup) -> Status:
    former = sorted(set(status.group_ids) - {group.id})
    return _leaving_group(status).but(former_ids=former or None)


def _leaving_group(status: Status) -> Status:
    return without_rules(status).but(provenance=for_another_group(status))
