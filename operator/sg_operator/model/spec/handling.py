"""Whether an object's group may be changed, and whether it may be deleted.

It is read apart from the rest of the spec: a mistake there must not lift a protection here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sg_operator.model.base.names import ACK_PREFIX, PAUSED_ANNOTATION
from sg_operator.model.base.settings import DeletionPolicy, Settings
from sg_operator.model.declared import FieldError

_ACK_DELETION_POLICY = f"{ACK_PREFIX}deletion-policy"
_ACK_READ_ONLY = f"{ACK_PREFIX}read-only"
_ACK_REGION = f"{ACK_PREFIX}region"

# Each switch with its off and on values. Any other value is an error, and counts as on.
_SWITCHES = {
    PAUSED_ANNOTATION: ("false", "true"),
    _ACK_READ_ONLY: ("false", "true"),
    _ACK_DELETION_POLICY: ("delete", "retain"),
}


@dataclass(frozen=True, slots=True)
class Handling:
    observe: bool = False
    paused: bool = False
    retain: bool | None = None  # None leaves it to the defaults
    adopts: bool = False
    ack_region: str | None = None
    errors: tuple[FieldError, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, raw_spec: Mapping[str, Any], annotations: Mapping[str, str]) -> "Handling":
        switches = {
            key: annotations[key].lower() != off
            for key, (off, _) in _SWITCHES.items()
            if key in annotations
        }
        warnings = []

        def decide(field: str, off: str, annotation: str) -> bool | None:
            if (written := raw_spec.get(field)) is None:
                return switches.get(annotation)
            if switches.get(annotation) not in (None, written != off):
                warnings.append(f"spec.{field} overrides the annotation {annotation}; remove it.")
            return bool(written != off)

        return cls(
            observe=bool(decide("mode", "Enforce", _ACK_READ_ONLY)),
            paused=switches.get(PAUSED_ANNOTATION, False),
            retain=decide("deletionPolicy", DeletionPolicy.DELETE, _ACK_DELETION_POLICY),
            adopts=raw_spec.get("adopt") is not None,
            ack_region=annotations.get(_ACK_REGION),
            errors=tuple(filter(None, (_error(*each) for each in sorted(annotations.items())))),
            warnings=tuple(warnings),
        )

    def is_paused(self, settings: Settings) -> bool:
        return self.paused or settings.paused

    def only_observes(self, settings: Settings) -> bool:
        return self.observe or self.is_paused(settings)

    def retains(self, settings: Settings, was_adopted: bool) -> bool:
        if self.retain is not None:
            return self.retain
        default = settings.default_deletion_policy
        return self.adopts or was_adopted or default is DeletionPolicy.RETAIN

    def region_errors(self, region: str) -> list[FieldError]:
        if self.ack_region in (None, region):
            return []
        message = (
            f"it names {self.ack_region}, but the region in force is {region}: remove it, and use"
            f" an operator for {self.ack_region}"
        )
        return [FieldError(_path(_ACK_REGION), message)]


def _error(key: str, value: str) -> FieldError | None:
    if allowed := _SWITCHES.get(key):
        message = f'write "{allowed[1]}" or "{allowed[0]}"'
        return None if value.lower() in allowed else FieldError(_path(key), message)
    if key.startswith(f"{ACK_PREFIX}adopt"):
        message = "remove it, and write spec.adopt (groupID or byName) and spec.mode instead"
        return FieldError(_path(key), message)
    if key.startswith(ACK_PREFIX) and key != _ACK_REGION:
        return FieldError(_path(key), "this ACK annotation has no effect here: remove it")
    return None


def _path(annotation: str) -> str:
    return f"metadata.annotations[{annotation}]"
