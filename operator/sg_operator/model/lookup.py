"""Names that stand for peers or for a VPC, and what each means once the facts are read.

Anything but one clear match is a `Failure`, which holds the rules that the name may have given.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, NamedTuple, Self

from sg_operator.model.base.key import Key
from sg_operator.model.base.names import SET_KIND
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.live import LivePrefixList, LiveVpc
from sg_operator.model.rule import IP_FAMILIES, Peer, PeerKind

_LIST_NAMED, _GROUP = "the prefix list named ", "the group "


class Match(NamedTuple):
    """One peer that a set or a lookup gives."""

    peer: Peer
    description: str = ""
    expires_at: datetime | None = None
    refusal: str | None = None  # why this address alone is refused, and what to write


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a set or a lookup gives nothing, or not all that it stands for."""

    cause: str  # and its remedy
    is_unread: bool = False  # so the name may well have its one match
    known: Sequence[Match] = ()  # what it gives all the same: a set's addresses beside its source


NOT_ASKED = Failure("it was not looked up", is_unread=True)

Answer = Sequence[Match] | Failure


@dataclass(frozen=True, slots=True)
class AddressSetRef:
    """A peer that stands for the ranges of an AddressSet."""

    name: str
    namespace: str | None = None  # None is the referrer's own
    gives: ClassVar = IP_FAMILIES

    def key(self, referrer: Key) -> Key:
        return Key(self.namespace or referrer.namespace, self.name, SET_KIND)

    def __str__(self) -> str:
        return f"the {SET_KIND} {'/'.join(filter(None, (self.namespace, self.name)))}"


@dataclass(frozen=True, slots=True)
class VpcBlocks:
    """A peer that stands for the CIDR blocks of the group's own VPC."""

    gives: ClassVar = IP_FAMILIES

    def among(self, vpcs: Iterable[LiveVpc], vpc_id: str) -> Answer:
        """The blocks of the VPC with this ID, or a failure if EC2 shows none."""
        blocks = [Match(block) for vpc in vpcs if vpc.id == vpc_id for block in vpc.blocks]
        return blocks or Failure(f"EC2 shows no block of {vpc_id}; check that the VPC exists")

    def __str__(self) -> str:
        return "the VPC's blocks"


@dataclass(frozen=True, slots=True)
class PrefixListName:
    """A peer that is a prefix list, given by its name."""

    name: str
    gives: ClassVar = (PeerKind.PREFIX_LIST,)

    def among(self, lists: Iterable[LivePrefixList], account: str) -> Answer:
        """The one list of AWS or of this account that has the name, or a failure.

        Another account can share a list of any name with this one, so its lists do not count.
        """
        ids = [
            found.id
            for found in lists
            if found.name == self.name and found.account in (None, account)
        ]
        found = _the_one(ids, "neither AWS nor this account has such a list", "prefixListID")
        return found if isinstance(found, Failure) else [Match(Peer(PeerKind.PREFIX_LIST, found))]

    def __str__(self) -> str:
        return f'{_LIST_NAMED}"{self.name}"'


@dataclass(frozen=True, slots=True)
class _Tagged:
    """A lookup of whatever has all these tags."""

    tags: tuple[tuple[str, str], ...]  # sorted

    @classmethod
    def of(cls, tags: Mapping[str, str]) -> Self:
        return cls(tuple(sorted(tags.items())))

    def matches(self, tags: Mapping[str, str]) -> bool:
        return all(tags.get(key) == value for key, value in self.tags)

    @property
    def _text(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.tags)


@dataclass(frozen=True, slots=True)
class GroupTags(_Tagged):
    """A group, given by its tags."""

    gives: ClassVar = (PeerKind.GROUP,)

    def among(self, tags_by_id: Mapping[str, Mapping[str, str]]) -> Answer:
        """The one group with the tags, or a failure. It takes this account's groups in the VPC."""
        ids = [group_id for group_id, tags in tags_by_id.items() if self.matches(tags)]
        found = _the_one(ids, "this account has no such group in the VPC", "groupID")
        return found if isinstance(found, Failure) else [Match(Peer(PeerKind.GROUP, found))]

    def __str__(self) -> str:
        return f"{_GROUP}tagged {self._text}"


@dataclass(frozen=True, slots=True)
class VpcTags(_Tagged):
    """A VPC, given by its tags."""

    def among(self, vpcs: Iterable[LiveVpc]) -> str | Problem:
        """The ID of the one VPC with the tags, or the problem if there is none or several."""
        ids = [vpc.id for vpc in vpcs if self.matches(vpc.tags)]
        found = _the_one(ids, "the region has no such VPC", "vpcID")
        return self.problem(found) if isinstance(found, Failure) else found

    def problem(self, failure: Failure) -> Problem:
        message = f"Cannot find the VPC tagged {self._text} (spec.vpcTags): {failure.cause}."
        return Problem(Reason.REFERENCE_NOT_FOUND, message)


Lookup = AddressSetRef | VpcBlocks | PrefixListName | GroupTags
Answers = Mapping[Lookup, Answer]


def name_in_lookup(text: str) -> str | None:
    """What a lookup in words, as status keeps it, calls its peer. None for one of addresses."""
    prefixes = (prefix for prefix in (_LIST_NAMED, _GROUP) if text.startswith(prefix))
    return next(map(text.removeprefix, prefixes), None)


def _the_one(ids: Sequence[str], absence: str, id_field: str) -> str | Failure:
    """The only ID, or a failure: `absence` if there is none, or a list if there are several.

    `id_field` is the field of the spec with which the user can give the ID instead.
    """
    if len(ids) > 1:
        return Failure(
            f"several match ({some_of(sorted(ids), 10)}); leave only one that does, or give its"
            f" {id_field}"
        )
    return ids[0] if ids else Failure(f"{absence}; correct the spec, or give the {id_field}")
