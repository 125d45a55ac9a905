"""What the objects of all our kinds have in common."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

from sg_operator.model.base.key import Key
from sg_operator.model.declared import FieldError
from sg_operator.model.mistakes.warnings import SpecWarning
from sg_operator.model.spec.parse import unknown_keys
from sg_operator.model.stored.status import CommonStatus

_OBJECT_KEYS = ("apiVersion", "kind", "metadata", "spec", "status")
# Parsed JSON has no cycles, and the reader of manifests allows no alias that would make one.
_COMPACT_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)


@dataclass(frozen=True, slots=True)
class Resource:
    """An object of one of the operator's kinds: its metadata, its faults and its status."""

    key: Key
    uid: str
    generation: int
    version: str
    finalizers: tuple[str, ...]
    deleting: bool
    # Of the spec with its nulls. One generation can stand for two specs after an etcd restore, or
    # when an edit changes only a null, which the API server drops.
    spec_digest: bytes
    errors: tuple[FieldError, ...]  # what makes it invalid
    warnings: tuple[SpecWarning, ...]
    status: CommonStatus

    @property
    def is_ready(self) -> bool:
        """True if the object is Ready, and that is about its current generation."""
        ready = self.status.ready
        return bool(
            ready and ready.status == "True" and ready.observed_generation == self.generation
        )

    @property
    def is_at_rest(self) -> bool:
        """True if a process that starts can leave the object to the first sweep."""
        return False

    @property
    def refusals(self) -> tuple[FieldError, ...]:
        """The errors that each refuse one part of the object, and leave the rest in force."""
        return ()

    @property
    def dates(self) -> Mapping[str, datetime]:
        """Each expiresAt in the spec, by its path."""
        return {}

    @property
    def due_at(self) -> datetime | None:
        """When the object needs a reconcile even if nothing changes."""
        return None

    def was_edited_since(self, earlier: "Resource") -> bool:
        """Whether the object was replaced, or its spec changed, since that earlier version."""
        now = self.uid, self.generation, self.spec_digest
        return now != (earlier.uid, earlier.generation, earlier.spec_digest)

    def needs_reconcile_since(self, earlier: Self) -> bool:
        """True if a change outside the spec calls for a reconcile. Our own writes do not."""
        return self.warnings != earlier.warnings


def metadata_of(body: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """Resource's fields from `metadata`. An object that is only in a file lacks most."""
    metadata = body["metadata"]
    return {
        "key": Key.of(body, kind),
        "uid": metadata.get("uid", ""),
        "generation": metadata.get("generation", 0),
        "version": metadata.get("resourceVersion", ""),
        "finalizers": tuple(metadata.get("finalizers", ())),
        "deleting": "deletionTimestamp" in metadata,
    }


def errors_beside_spec(body: Mapping[str, Any]) -> tuple[FieldError, ...]:
    """An error for each unknown key at the top of an object.

    It may be a misspelt `spec`, or a field that belongs under it.
    """
    return tuple(unknown_keys(body, _OBJECT_KEYS))


def spec_of(body: Mapping[str, Any]) -> Any:
    """An object's spec, or an empty one if it is omitted or null. It need not be a mapping."""
    return {} if body.get("spec") is None else body["spec"]


def size_and_digest(value: object) -> tuple[int, bytes]:
    """The length of a value as compact JSON, and the SHA-256 of that."""
    text = _COMPACT_JSON.encode(value).encode()
    return len(text), sha256(text).digest()
