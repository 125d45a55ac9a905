"""An object that declares rules, reduced to what a reconcile needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Self

from sg_operator.model.base.names import FINALIZER
from sg_operator.model.base.problem import Reason
from sg_operator.model.declared import Declared, FieldError, InvalidSpecError
from sg_operator.model.desired import earliest
from sg_operator.model.mistakes.find import group_warnings
from sg_operator.model.mistakes.last_applied import LAST_APPLIED, as_written
from sg_operator.model.spec.handling import Handling
from sg_operator.model.stored.resource import Resource, metadata_of, size_and_digest, spec_of
from sg_operator.model.stored.salvage import read_status
from sg_operator.model.stored.status import Status


@dataclass(frozen=True, slots=True)
class RuleHolder(Resource):
    """What a SecurityGroup and a SecurityGroupRuleSet have in common."""

    kind: ClassVar[str]
    status: Status
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    declared: Declared  # empty if the spec is invalid, so look at `errors` first
    handling: Handling
    class_name: str | None  # as written, and known even if the rest is invalid
    size: int  # bytes of spec and metadata, which share etcd's limit with status
    metadata_digest: bytes  # of the labels and annotations

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: Self | None = None) -> Self:
        """`earlier` is a previous version of the object, which saves reading its spec again."""
        metadata, spec = body["metadata"], spec_of(body)
        # A spec that is no mapping is invalid, and lifts no protection.
        fields = spec if isinstance(spec, Mapping) else {"deletionPolicy": "Retain"}
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        spec_size, spec_digest = size_and_digest(spec)
        metadata_size, metadata_digest = size_and_digest([labels, annotations])
        handling = Handling.of(fields, annotations)
        digests = spec_digest, metadata_digest
        if earlier and (earlier.spec_digest, earlier.metadata_digest) == digests:
            declared, errors, warnings = earlier.declared, earlier.errors, earlier.warnings
        else:
            declared, errors = cls._read(spec)
            written = fields if errors else as_written(spec, annotations)
            warnings = group_warnings(written, None if errors else declared, annotations, labels)
            errors += handling.errors
        return cls(
            **metadata_of(body, cls.kind),
            spec_digest=spec_digest,
            errors=errors,
            warnings=warnings,
            status=read_status(body.get("status")),
            labels=labels,
            annotations={key: text for key, text in annotations.items() if key != LAST_APPLIED},
            declared=declared,
            handling=handling,
            class_name=None if (name := fields.get("className")) is None else str(name),
            size=spec_size + metadata_size,
            metadata_digest=metadata_digest,
        )

    @property
    def has_finalizer(self) -> bool:
        return FINALIZER in self.finalizers

    @property
    def reason(self) -> str | None:
        """The Ready condition's, if that is about the current generation."""
        ready = self.status.ready
        return ready.reason if ready and ready.observed_generation == self.generation else None

    @property
    def is_at_rest(self) -> bool:
        return self.is_ready or self.reason == Reason.CHANGES_PENDING

    @property
    def dates(self) -> Mapping[str, datetime]:
        return self.declared.dates

    @property
    def due_at(self) -> datetime | None:
        is_timed = self.status.mode in (None, "Paused") and not self.handling.paused
        return earliest([self.status.next_expiry, self.handling.paused_until if is_timed else None])

    def asks_more_than(self, earlier: Self) -> bool:
        lost_finalizer = earlier.has_finalizer and not self.has_finalizer
        return lost_finalizer or self.annotations != earlier.annotations

    @staticmethod
    def meaning_of(raw_spec: Mapping[str, Any]) -> Declared:
        raise NotImplementedError

    @classmethod
    def _read(cls, spec: Mapping[str, Any]) -> tuple[Declared, tuple[FieldError, ...]]:
        try:
            return cls.meaning_of(spec), ()
        except InvalidSpecError as invalid:
            return Declared(), invalid.errors
