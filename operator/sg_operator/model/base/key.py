"""How an object is named."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sg_operator.model.base.names import KIND


class Key(NamedTuple):
    """An object's namespace, name and kind."""

    namespace: str  # empty for a cluster-scoped object
    name: str
    kind: str = KIND

    @classmethod
    def of(cls, body: Mapping[str, Any], kind: str = KIND) -> "Key":
        return cls(body["metadata"].get("namespace", ""), body["metadata"]["name"], kind)

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
