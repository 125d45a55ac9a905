"""Where `plan` and `graph` look up references, as the operator looks them up in its cluster."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from sg_operator.model.base.key import Key
from sg_operator.model.desired import Member


@dataclass(frozen=True, slots=True)
class FileDirectory:
    """The objects in the files, and then those that are known only from ownership tags."""

    written: Mapping[Key, Member]
    tagged: Mapping[Key, Member] = field(default_factory=dict)
    ids_by_name: Mapping[str, str] = field(default_factory=dict)  # in the referrer's VPC
    selected: Collection[Key] | None = None  # all that the referrer's selectors match, if known

    def member(self, key: Key) -> Member | None:
        return self.written.get(key) or self.tagged.get(key)

    def members(self, namespace: str) -> Iterable[Member]:
        """Tags do not hold an object's labels, so a selector sees only the files."""
        keys = self.written if self.selected is None else self.selected
        return (self.written[key] for key in keys if key.namespace == namespace)

    def sees(self, namespace: str) -> bool:
        return True

    def id_named(self, name: str) -> str | None:
        return self.ids_by_name.get(name.lower())
