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
    """A SecurityGroupClass object."""

    status: ClassStatus
    policy: ClassPolicy

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> Self:
        """Read a class from its body. An invalid one gets a policy that allows nothing."""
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
        """The namespaces whose objects keep the class from being deleted, by its finalizers."""
        ours = (finalizer for finalizer in self.finalizers if finalizer.startswith(IN_USE_PREFIX))
        return {finalizer.removeprefix(IN_USE_PREFIX) for finalizer in ours}

    def needs_reconcile_since(self, earlier: Self) -> bool:
        """True if the class's finalizers or warnings have changed, which calls for a reconcile."""
        return (self.used_in, self.warnings) != (earlier.used_in, earlier.warnings)
