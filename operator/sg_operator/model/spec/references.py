"""References and label selectors, as written."""

from typing import Literal, Self

from pydantic import Field, model_validator

from sg_operator.model.declared import ObjectRef, Operator, Requirement, Selector
from sg_operator.model.spec.formats import LabelKey, LabelValue, Namespace, ObjectName
from sg_operator.model.spec.written import KEEP_UNKNOWN, Written

MAX_TERMS = 64


class Target(Written):
    model_config = KEEP_UNKNOWN  # without its namespace, it means another object

    name: ObjectName = Field(description="The object's name.")
    namespace: Namespace | None = Field(
        None, description="The object's namespace; this object's if omitted."
    )


class WrittenReference(Written):
    model_config = KEEP_UNKNOWN  # a namespace may be misplaced here

    target: Target = Field(alias="from", description="The object referred to.")

    def meaning(self) -> ObjectRef:
        return ObjectRef(self.target.name, self.target.namespace)


class Expression(Written):
    model_config = KEEP_UNKNOWN  # with a key fewer, it matches more

    key: LabelKey = Field(description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(
        description="How the label relates to the values."
    )
    values: list[LabelValue] = Field(
        default_factory=list, max_length=MAX_TERMS, description="For In and NotIn only."
    )

    @model_validator(mode="after")
    def _values_suit_the_operator(self) -> Self:
        """Only the operator checks this: it is nested too deep for CEL's cost budget."""
        if bool(self.values) != (self.operator in (Operator.IN, Operator.NOT_IN)):
            raise ValueError("give values with In and NotIn, and none with Exists and DoesNotExist")
        return self


class LabelSelector(Written):
    model_config = KEEP_UNKNOWN  # a selector with no terms matches everything

    match_labels: dict[str, LabelValue] = Field(
        default_factory=dict, max_length=MAX_TERMS, description="Labels that must all be present."
    )
    match_expressions: list[Expression] = Field(
        default_factory=list, max_length=MAX_TERMS, description="Terms that must all hold."
    )

    def meaning(self) -> Selector:
        labels = self.match_labels.items()
        terms = [Requirement(key, Operator.IN, frozenset([value])) for key, value in labels]
        terms += [
            Requirement(expression.key, Operator(expression.operator), frozenset(expression.values))
            for expression in self.match_expressions
        ]
        return Selector(frozenset(terms))


class GroupSelector(LabelSelector):
    namespace: Namespace | None = Field(
        None, description="Where to look; this object's namespace if omitted."
    )

    def meaning(self) -> Selector:
        return Selector(super().meaning().requirements, self.namespace)
