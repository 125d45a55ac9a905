"""How an object is named."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Key(NamedTuple):
    namespace: str  # empty for a cluster-scoped one
    name: str

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> "Key":
        return cls(body["metadata"].get("namespace", ""), body["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
