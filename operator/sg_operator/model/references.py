"""Ways to name a group or a VPC whose ID is not known when the spec is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from sg_operator.model.key import Key


@dataclass(frozen=True, slots=True)
class GroupName:
    name: str

    def __str__(self) -> str:
        return f'the group named "{self.name}"'


@dataclass(frozen=True, slots=True)
class ObjectRef:
    name: str
    namespace: str | None = None  # None is the referrer's own

    def key(self, referrer: Key) -> Key:
        return Key(self.namespace or referrer.namespace, self.name)


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def met_by(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case Operator.IN:
                return labels.get(self.key) in self.values
            case Operator.NOT_IN:
                return labels.get(self.key) not in self.values
            case Operator.EXISTS:
                return self.key in labels
            case Operator.DOES_NOT_EXIST:
                return self.key not in labels


@dataclass(frozen=True, slots=True)
class Selector:
    """A label selector. An entry of matchLabels is an In with one value."""

    requirements: frozenset[Requirement]
    namespace: str | None = None  # None is the referrer's own

    def scope(self, referrer: Key) -> str:
        return self.namespace or referrer.namespace

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.met_by(labels) for each in self.requirements)


Reference = GroupName | ObjectRef | Selector
