"""A SecurityGroupClass object, reduced to what a reconcile needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CLASS_KIND, IN_USE_PREFIX
from sg_operator.model.declared import InvalidSpecError
from sg_operator.model.mistakes.find import class_mistakes
from sg_operator.model.mistakes.last_applied import as_written
from sg_operator.model.mistakes.warnings import Mistake, Refuses, errors_among
from sg_operator.model.policy.class_policy import ClassPolicy
from sg_operator.model.stored.resource import (
    Resource,
    errors_beside_spec,
    metadata_of,
    size_and_digest,
    spec_of,
)
from sg_operator.model.stored.salvage import read_derived_status
from sg_operator.model.stored.status import ClassStatus


def class_key(name: str) -> Key:
    return Key("", name, CLASS_KIND)


@dataclass(frozen=True, slots=True)
class GroupClass(Resource):
    status: ClassStatus
    policy: ClassPolicy

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> Self:
        name, spec = body["metadata"]["name"], spec_of(body)
        annotations = body["metadata"].get("annotations", {})
        written = as_written(spec, annotations)
        mistakes: tuple[Mistake, ...] = ()
        try:
            policy = ClassPolicy.parse(name, spec)
            mistakes = class_mistakes(written, annotations)
            errors = errors_among(mistakes, Refuses.OBJECT)
        except InvalidSpecError as invalid:
            errors = invalid.errors
        if errors := (*errors_beside_spec(body), *errors):
            policy = ClassPolicy.invalid_one(name, spec, "; ".join(map(str, errors)))
        return cls(
            **metadata_of(body, CLASS_KIND),
            spec_digest=size_and_digest(written)[1],
            errors=errors,
            warnings=tuple(mistake.warning for mistake in mistakes),
            status=read_derived_status(ClassStatus, body.get("status")),
            policy=policy,
        )

    @property
    def used_in(self) -> set[str]:
        """The namespaces whose objects keep it from being deleted."""
        ours = (each for each in self.finalizers if each.startswith(IN_USE_PREFIX))
        return {each.removeprefix(IN_USE_PREFIX) for each in ours}

    def asks_more_than(self, earlier: Self) -> bool:
        return (self.used_in, self.warnings) != (earlier.used_in, earlier.warnings)
