"""A SecurityGroup object, reduced to what a reconcile needs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import FINALIZER
from sg_operator.model.base.problem import Reason
from sg_operator.model.declared import Declared, InvalidSpecError
from sg_operator.model.mistakes.find import group_warnings
from sg_operator.model.mistakes.last_applied import LAST_APPLIED, as_written
from sg_operator.model.mistakes.warnings import SpecWarning
from sg_operator.model.normalise import normalise
from sg_operator.model.spec.handling import Handling
from sg_operator.model.stored.salvage import read_status
from sg_operator.model.stored.status import Status


@dataclass(frozen=True, slots=True)
class Resource:
    key: Key
    uid: str
    generation: int
    version: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    finalizers: tuple[str, ...]
    deleting: bool
    declared: Declared | None  # None if the spec is invalid
    invalid: str  # and then, why
    handling: Handling
    class_name: str | None  # as written, and known even if the rest is invalid
    status: Status
    size: int  # bytes of spec and annotations, which share etcd's limit with status
    # After an etcd restore, one generation can stand for two specs.
    spec_digest: bytes
    warnings: tuple[SpecWarning, ...]
    metadata_digest: bytes  # of the labels and annotations, on which the warnings also depend

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: "Resource | None" = None) -> "Resource":
        """`earlier` is a previous version of the object, which saves normalising a spec again."""
        metadata, spec = body["metadata"], {} if body.get("spec") is None else body["spec"]
        # A spec that is no mapping is invalid, and lifts no protection.
        fields = spec if isinstance(spec, Mapping) else {"deletionPolicy": "Retain"}
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        declared, invalid = None, ""
        spec_text = _compact(spec)
        spec_digest = sha256(spec_text.encode()).digest()
        if earlier and earlier.spec_digest == spec_digest:
            declared, invalid = earlier.declared, earlier.invalid
        else:
            try:
                declared = normalise(spec)
            except InvalidSpecError as error:
                invalid = str(error)
        annotations_text = _compact(annotations)
        metadata_digest = sha256((_compact(labels) + annotations_text).encode()).digest()
        digests = spec_digest, metadata_digest
        if earlier and (earlier.spec_digest, earlier.metadata_digest) == digests:
            warnings = earlier.warnings
        else:
            written = as_written(spec, annotations) if declared else fields
            warnings = group_warnings(written, declared, annotations, labels)
        return cls(
            key=Key.of(body),
            uid=metadata["uid"],
            generation=metadata["generation"],
            version=metadata["resourceVersion"],
            labels=labels,
            annotations={key: text for key, text in annotations.items() if key != LAST_APPLIED},
            finalizers=tuple(metadata.get("finalizers", ())),
            deleting="deletionTimestamp" in metadata,
            declared=declared,
            invalid=invalid,
            handling=Handling.of(fields, annotations),
            class_name=None if (name := fields.get("className")) is None else str(name),
            status=read_status(body.get("status")),
            size=len(spec_text) + len(annotations_text) + len("[,]"),
            spec_digest=spec_digest,
            warnings=warnings,
            metadata_digest=metadata_digest,
        )

    @property
    def has_finalizer(self) -> bool:
        return FINALIZER in self.finalizers

    @property
    def is_ready(self) -> bool:
        """Ready, and for the current generation."""
        ready = self.status.ready
        return bool(
            ready and ready.status == "True" and ready.observed_generation == self.generation
        )

    @property
    def is_at_rest(self) -> bool:
        """Ready, or previewed, for the current generation. Only EC2 can have news of it."""
        ready = self.status.ready
        previewed = ready is not None and ready.reason == Reason.CHANGES_PENDING
        return self.is_ready or (previewed and self.status.observed_generation == self.generation)

    def asks_more_than(self, earlier: "Resource") -> bool:
        """False for the echo of the operator's own writes, which must not cut a backoff short."""
        return (
            (self.uid, self.generation, self.spec_digest, self.deleting)
            != (earlier.uid, earlier.generation, earlier.spec_digest, earlier.deleting)
            or self.annotations != earlier.annotations
            or (earlier.has_finalizer and not self.has_finalizer)
        )


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
