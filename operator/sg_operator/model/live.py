"""A group and its rules as EC2 reports them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import OWNER_TAGS
from sg_operator.model.rule import Rule


class Owner(NamedTuple):
    """The object that a group belongs to. Its three tags are the only proof of that."""

    cluster: str
    namespace: str
    name: str

    @classmethod
    def named_by(cls, tags: Mapping[str, str]) -> "Owner | None":
        parts = [tags.get(key, "") for key in OWNER_TAGS]
        return cls(*parts) if any(parts) else None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def tags(self) -> dict[str, str]:
        return dict(zip(OWNER_TAGS, self, strict=True))

    def __str__(self) -> str:
        return "/".join(self)


class LiveRule(NamedTuple):
    id: str
    rule: Rule
    description: str = ""
    managed: bool = False  # carries the managed tag, so some spec once declared it
    user_id: str | None = None


@dataclass(frozen=True, slots=True)
class LiveGroup:
    id: str
    name: str
    description: str
    vpc_id: str
    account: str
    arn: str
    tags: Mapping[str, str]
    # The rules themselves come from another call, which can lag behind this one.
    has_rules: bool = False
    referenced_groups: frozenset[str] = frozenset()

    @property
    def owner(self) -> Owner | None:
        return Owner.named_by(self.tags)


class Interface(NamedTuple):
    """A network interface that uses a group."""

    id: str
    kind: str
    description: str
    group_ids: frozenset[str]

    def __str__(self) -> str:
        return f'{self.id} ({self.kind}, "{self.description}")'
