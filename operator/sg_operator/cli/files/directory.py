"""Where `plan` and `graph` look up references, as the operator looks them up in its cluster."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from sg_operator.model.base.key import Key
from sg_operator.model.declared import Selector
from sg_operator.model.desired import Member
from sg_operator.model.label_index import LabelIndex
from sg_operator.model.stored.holder import RuleHolder


@dataclass(frozen=True, slots=True)
class FileDirectory:
    """The objects in the files, and then those that are known only from ownership tags."""

    written: Mapping[Key, Member]
    tagged: Mapping[Key, Member] = field(default_factory=dict)
    ids_by_name: Mapping[str, str] = field(default_factory=dict)  # in the referrer's VPC
    selected: Collection[Key] | None = None  # all that the referrer's selectors match, if known

    def narrowed(self, index: LabelIndex, referrer: RuleHolder) -> "FileDirectory":
        """To the members that one object's selectors match."""
        selectors = {e.peer for e in referrer.declared.rules if isinstance(e.peer, Selector)}
        keys = {key for each in selectors for key in index.matching(each, each.scope(referrer.key))}
        return replace(self, selected=sorted(keys))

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
