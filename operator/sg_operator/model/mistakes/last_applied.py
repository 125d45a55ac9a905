"""What kubectl recorded of a manifest: the only trace of the nulls that the API server prunes."""

import json
from collections.abc import Mapping
from typing import Any

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def as_written(stored_spec: Mapping[str, Any], annotations: Mapping[str, str]) -> Mapping[str, Any]:
    """The spec with its nulls, if kubectl's record still describes it, or else as stored."""
    record = annotations.get(LAST_APPLIED, "")
    if "null" not in record:
        return stored_spec
    try:
        applied: Mapping[str, Any] = json.loads(record)["spec"]
    except (ValueError, LookupError, TypeError, RecursionError):  # anybody can write an annotation
        return stored_spec
    return applied if _same_but_for_nulls(applied, stored_spec) else stored_spec


def _same_but_for_nulls(applied: object, stored: object) -> bool:
    """Whether two values are equal, at any depth, if a null counts as an omitted key."""
    if isinstance(applied, Mapping) and isinstance(stored, Mapping):
        return all(
            _same_but_for_nulls(applied.get(key), stored.get(key)) for key in {*applied, *stored}
        )
    if isinstance(applied, list) and isinstance(stored, list):
        return len(applied) == len(stored) and all(map(_same_but_for_nulls, applied, stored))
    return applied == stored
