"""What one object asks for, under the settings and the class that govern it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from sg_operator.model.base.names import PAUSED_ANNOTATION, PAUSED_UNTIL_ANNOTATION
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import Declared, FieldError
from sg_operator.model.group.tags import shows_creator, wanted_tags
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.live_index import By, rules_having
from sg_operator.model.policy.permit import Permit
from sg_operator.model.stored.group_class import GroupClass
from sg_operator.model.stored.status import Status
from sg_operator.model.stored.with_rules import ResourceWithRules, RuleSet


@dataclass(frozen=True)
class Request:
    """One object at one time, with the settings, region and class that apply to it."""

    resource: ResourceWithRules
    settings: Settings
    region: str
    permit: Permit
    now: datetime
    group_class: GroupClass | None = None

    @property
    def declared(self) -> Declared:
        return self.resource.declared

    @cached_property
    def owner(self) -> Owner:
        """The object as ownership tags name it."""
        return Owner(self.settings.cluster_name, *self.resource.key[:2])

    @cached_property
    def rule_owner(self) -> Owner | None:
        """The owner that the tags of the object's rules name: a rule set, or None for a group."""
        return self.owner if isinstance(self.resource, RuleSet) else None

    def own_among(self, rules: Iterable[LiveRule]) -> list[LiveRule]:
        """Those of `rules` whose tags name this rule set or, for a SecurityGroup, no rule set."""
        return rules_having(rules, By.OWNER, [self.rule_owner])

    @property
    def tags(self) -> dict[str, str]:
        """The tags that the object wants on its group. A rule set wants none."""
        return {} if self.rule_owner else wanted_tags(self.declared, self.settings, self.permit)

    @property
    def refused_tags(self) -> dict[str, str]:
        """The spec's tag keys that the class forbids, each with the cause."""
        return self.permit.refused_tags(self.declared.tags)

    @property
    def errors(self) -> list[FieldError]:
        """What makes the object invalid, by itself or under the operator's settings."""
        resource = self.resource
        errors = [*resource.errors, *resource.lifecycle.region_errors(self.region)]
        if resource.class_name and not self.settings.classes:
            remedy = "remove it, or run the operator with --classes"
            errors.append(FieldError("spec.className", f"classes are off: {remedy}"))
        return errors

    @property
    def is_paused(self) -> bool:
        return self.resource.lifecycle.is_paused(self.settings, self.now)

    @property
    def only_observes(self) -> bool:
        """True under Observe and while paused, when nothing is written to EC2."""
        return self.resource.lifecycle.observe or self.is_paused

    @property
    def mode(self) -> Literal["Enforce", "Observe", "Paused"]:
        return "Paused" if self.is_paused else "Observe" if self.only_observes else "Enforce"

    def has_created(self, group: LiveGroup, status: Status) -> bool:
        """Whether the object made its group. Where status does not tell, only a tag proves it."""
        if status.owned and status.id == group.id:
            return status.adoption is None
        intent = status.own_intent
        if intent and (intent.name, intent.vpc_id) == (group.name, group.vpc_id):
            return intent.group_id is None
        return shows_creator(group.tags, self.owner)

    def retains(self, group: LiveGroup | None = None) -> bool:
        """Whether deleting the object leaves its group or its rules in EC2.

        A default group is always left, since EC2 never deletes one.
        """
        lifecycle = self.resource.lifecycle
        if self.rule_owner or group is None:
            return lifecycle.retains(self.settings, was_adopted=False)
        was_adopted = not self.has_created(group, self.resource.status)
        return group.name == "default" or lifecycle.retains(self.settings, was_adopted)

    @property
    def how_to_resume(self) -> str:
        """A sentence that tells the user how the object's pause can be ended."""
        if self.settings.paused:
            return "The operator runs with --paused; remove that to go on."
        if (until := self.resource.lifecycle.paused_until) and not self.resource.lifecycle.paused:
            return (
                f"It goes on at {until:%Y-%m-%d %H:%M:%S} UTC, or when you remove the annotation"
                f" {PAUSED_UNTIL_ANNOTATION}."
            )
        return f"Remove the annotation {PAUSED_ANNOTATION} to go on."
