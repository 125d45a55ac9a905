"""A SecurityGroupRuleSet object."""

from dataclasses import dataclass

from sg_operator.model.base.names import RULE_SET_KIND
from sg_operator.model.normalise import normalise_rule_set
from sg_operator.model.spec.rule_set import RuleSetSpec
from sg_operator.model.stored.holder import RuleHolder


@dataclass(frozen=True, slots=True)
class RuleSet(RuleHolder):
    kind = RULE_SET_KIND
    spec_model = RuleSetSpec
    meaning_of = staticmethod(normalise_rule_set)
