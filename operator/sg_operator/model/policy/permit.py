"""What its class lets one object do. It blocks additions only, and so never cuts live traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.declared import KeepRule
from sg_operator.model.desired import Desired, Unresolved
from sg_operator.model.live import LiveRule
from sg_operator.model.policy.class_policy import ClassPolicy
from sg_operator.model.rule import Rule

DEFAULT_CLASS = "default"


def violation(cause: str) -> Problem:
    return Problem(Reason.POLICY_VIOLATION, f"{cause[0].upper()}{cause[1:]}.")


@dataclass(frozen=True, slots=True)
class Permit:
    """With neither field, everything is allowed, as it is without --classes."""

    policy: ClassPolicy | None = None
    ban: str | None = None  # why nothing may be created, adopted or added

    @classmethod
    def under(
        cls, name: str, policy: ClassPolicy | None, namespace: str, labels: Mapping[str, str]
    ) -> "Permit":
        if policy is None:
            return cls(ban=f"there is no class {name}: create it, or set spec.className")
        if policy.invalid:
            return cls(policy, f"the class {name} is invalid; its conditions say why")
        if policy.namespaces and not policy.namespaces.matches(labels):
            ban = f"the class {name} does not allow the namespace {namespace}"
            return cls(policy, f"{ban}: use another class, or ask its owners")
        return cls(policy)

    def in_vpc(self, vpc_id: str) -> "Permit":
        policy = self.policy
        if self.ban or policy is None or not policy.vpc_ids or vpc_id in policy.vpc_ids:
            return self
        allowed = some_of(policy.vpc_ids)
        return Permit(policy, f"the class {policy.name} does not allow {vpc_id}, only {allowed}")

    @property
    def default_vpc_id(self) -> str | None:
        return self.policy.vpc_ids[0] if self.policy and self.policy.vpc_ids else None

    @property
    def adoption_ban(self) -> str | None:
        if self.ban or self.policy is None or self.policy.allow_adoption:
            return self.ban
        return (
            f"the class {self.policy.name} does not allow adopting or observing a group:"
            " remove spec.adopt, or ask its owners for allowAdoption"
        )

    @property
    def knows_tags(self) -> bool:
        """False while the class that may give some is missing or invalid."""
        return not (self.policy.invalid if self.policy else self.ban)

    def objection(self, rule: Rule) -> str | None:
        """What the guardrails have against a rule."""
        if self.policy and (rails := self.policy.guardrails) and not rails.allows(rule):
            return f"the class {self.policy.name} {rails}"
        return None

    def restrict(
        self, desired: Desired, live: Sequence[LiveRule], keep: Sequence[KeepRule]
    ) -> Desired:
        """A forbidden rule that exists stays, and is reported. One that does not is not added."""
        if not (self.ban or (self.policy and self.policy.guardrails)):
            return desired
        present = {each.rule for each in live}
        rules, unresolved, barred = [], list(desired.unresolved), set(desired.barred)
        problems = [*desired.violations, *([violation(self.ban)] if self.ban else [])]
        for each in desired.rules:
            objection = self.objection(each.rule)
            if cause := objection or self.ban:
                barred.add(each.rule)
            if cause and each.rule not in present:
                unresolved.append(Unresolved(each.rule, each.path, cause, Reason.POLICY_VIOLATION))
                continue
            rules.append(each)
            if objection:
                cause = f"{objection}, but {each.rule} exists: remove {each.path}"
                problems.append(violation(cause))
        wanted = {each.rule for each in desired.rules}
        for kept in live:
            spared = kept.rule not in wanted and any(entry.spares(kept) for entry in keep)
            if spared and (objection := self.objection(kept.rule)):
                problems.append(violation(f"{objection}, but keepRules spares {kept.rule}"))
        return replace(
            desired,
            rules=rules,
            unresolved=unresolved,
            violations=problems,
            barred=frozenset(barred),
        )
