"""A spec after validation and normalising: what the user means, however it was spelt."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.live import LiveRule, Owner
from sg_operator.model.lookup import AddressSetRef, GroupTags, Lookup, VpcTags
from sg_operator.model.rule import DEFAULT_EGRESS, Direction, Peer, PeerKind, Traffic

Tags = tuple[tuple[str, str], ...]  # keys, each of them once, with their values


@dataclass(frozen=True, slots=True)
class GroupName:
    name: str

    def __str__(self) -> str:
        return f'the group named "{self.name}"'


@dataclass(frozen=True, slots=True)
class ObjectRef:
    """A reference to another object by its name."""

    name: str
    namespace: str | None = None  # None is the referrer's own

    def key(self, referrer: Key) -> Key:
        """The key of the object that is meant, when `referrer` has this reference."""
        return Key(self.namespace or referrer.namespace, self.name)


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"


@dataclass(frozen=True, slots=True)
class Requirement:
    """One term of a label selector."""

    key: str
    operator: Operator
    values: frozenset[str] = frozenset()

    def met_by(self, labels: Mapping[str, str]) -> bool:
        """Whether these labels satisfy the term, as Kubernetes judges it."""
        match self.operator:
            case Operator.IN:
                return labels.get(self.key) in self.values
            case Operator.NOT_IN:
                return labels.get(self.key) not in self.values
            case Operator.EXISTS:
                return self.key in labels
            case Operator.DOES_NOT_EXIST:
                return self.key not in labels

    def __str__(self) -> str:
        values = f" ({', '.join(sorted(self.values))})" if self.values else ""
        return f"{self.key} {self.operator}{values}"


@dataclass(frozen=True, slots=True)
class Selector:
    """A label selector. An entry of matchLabels is an In with one value."""

    requirements: frozenset[Requirement]
    namespace: str | None = None  # None is the referrer's own

    def scope(self, referrer: Key) -> str:
        """The namespace in which the selector looks, when `referrer` has it."""
        return self.namespace or referrer.namespace

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.met_by(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        terms = sorted(map(str, self.requirements))
        within = f" in {self.namespace}" if self.namespace else ""
        return f"the groups selected by {{{', '.join(terms)}}}{within}"


Reference = GroupName | ObjectRef | Selector


@dataclass(frozen=True, slots=True)
class Adoption:
    """What `spec.adopt` asks for: which group, and from which earlier owner."""

    group_id: str | None = None  # None adopts by name
    previous: Owner | None = None

    def conflict(
        self, group_id: str, current_owner: Owner | None, adopter: Owner
    ) -> Problem | None:
        """The problem if the group has an owner that the spec does not say to take it from."""
        if current_owner in (None, adopter, self.previous):
            return None
        return Problem(
            Reason.OWNERSHIP_CONFLICT,
            f"{group_id} belongs to {current_owner}. To take it over, set spec.adopt.from to"
            f" {current_owner}.",
        )

    def not_found(self, region: str) -> Problem:
        """The problem if the group to adopt by ID does not exist."""
        return Problem(
            Reason.GROUP_NOT_FOUND,
            f"There is no {self.group_id} in {region} that this account owns, and a group that is"
            " adopted by ID is never created. Correct spec.adopt.groupID, or remove spec.adopt to"
            " get a new group.",
        )


@dataclass(frozen=True, slots=True)
class KeepRule:
    """An entry of `keepRules`: a pattern for undeclared rules that are to stay."""

    description: str | None = None  # a glob
    group_id: str | None = None
    direction: Direction | None = None
    group_name: str | None = None  # a glob; it spares nothing until `for_peers` makes IDs of it

    def spares(self, live: LiveRule) -> bool:
        """Whether this entry keeps a rule.

        It never keeps a managed one, or EC2's default egress.
        """
        if live.managed or (live.rule in DEFAULT_EGRESS and not live.description):
            return False
        traffic, peer = live.rule
        return (
            self.group_name is None
            and self.direction in (None, traffic.direction)
            and (self.group_id is None or peer == Peer(PeerKind.GROUP, self.group_id))
            and (self.description is None or matches_glob(live.description, self.description))
        )

    def for_peers(self, names: Mapping[str, str | None]) -> list["KeepRule"]:
        """This entry with its group name resolved: one entry for each peer whose name matches.

        `names` are by group ID. A peer whose name is not known may match, and is spared.
        """
        if self.group_name is None:
            return [self]
        return [
            replace(self, group_id=group_id, group_name=None)
            for group_id, name in names.items()
            if self.group_id in (None, group_id)
            and (name is None or matches_glob(name.lower(), self.group_name.lower()))
        ]


def matches_glob(text: str, glob: str) -> bool:
    # Brackets are common in descriptions, so they stand for themselves.
    return fnmatchcase(text, glob.replace("[", "[[]"))


class DeclaredRule(NamedTuple):
    """One port range and one peer of a spec's entry. The peer may still be a name."""

    traffic: Traffic
    peer: Peer | Reference | Lookup
    path: str  # where the peer is written, such as spec.ingressRules[0].ipRanges[2]
    description: str = ""
    user_id: str | None = None
    expires_at: datetime | None = None
    # Why this entry alone is refused, and what to write. It keeps its rules, and gains none.
    refusal: str | None = None
    peer_vpc: str | ObjectRef | None = None  # the vpcID or vpcRef beside a group's name or tags
    tags: Tags = ()

    @property
    def entry_path(self) -> str:
        return self.path.rpartition(".")[0]

    def is_in_force(self, now: datetime) -> bool:
        return self.expires_at is None or now < self.expires_at

    @property
    def is_plain(self) -> bool:
        """True if the entry always means the same rule: it has a fixed peer, and no end.

        It is false if any other field is set, so a field that is added later is safe by default.
        """
        # A class may trust a prefix list by its name, which each sweep looks up.
        is_fixed = isinstance(self.peer, Peer) and self.peer.kind is not PeerKind.PREFIX_LIST
        plain = DeclaredRule(
            self.traffic, self.peer, self.path, self.description, self.user_id, tags=self.tags
        )
        return is_fixed and self == plain


@dataclass(frozen=True, slots=True)
class FieldError:
    path: str
    message: str  # the fault and its remedy

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class Refusal(NamedTuple):
    """An error that refuses one part of a spec, and leaves the rest in force."""

    part: str  # the path of an entry, of one of its peers, or of an address of a set
    error: FieldError


# With any other field, such as a new one, each sweep plans the object again.
_SELF_CONTAINED_FIELDS = {
    *("name", "description", "vpc_id", "vpc_ref", "tags", "rules", "warnings", "adopt"),
    *("accepts_rules_from", "omitted_directions"),
}


@dataclass(frozen=True)
class Declared:
    """What a spec asks for.

    None stands for an omitted field, which has no opinion about a group that exists.
    """

    name: str | None = None
    description: str | None = None
    vpc_id: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    rules: tuple[DeclaredRule, ...] = ()  # in written order; expiry, refusal or tags repeat one
    warnings: tuple[str, ...] = ()
    vpc_ref: ObjectRef | None = None  # an ACK VPC object
    adopt: Adoption | None = None
    keep: tuple[KeepRule, ...] = ()
    config_map_name: str | None = None
    pod_selector: Mapping[str, Any] | None = None  # as Kubernetes writes one
    vpc_tags: VpcTags | None = None
    lookups: tuple[Lookup, ...] = ()  # those among the rules' peers, each once
    dates: Mapping[str, datetime] = field(default_factory=dict)  # each expiresAt, by its path
    accepts_rules_from: tuple[str, ...] = ()  # namespaces, sorted
    target: Peer | GroupName | GroupTags | ObjectRef | None = None  # of a rule set
    # The rule lists that the spec does not have. A null is omitted, and [] is not.
    omitted_directions: tuple[Direction, ...] = tuple(Direction)
    refusals: tuple[FieldError, ...] = ()  # the errors behind the rules that have a `refusal`
    max_rules: int | None = None

    @cached_property
    def is_self_contained(self) -> bool:
        """True if a group that matches this spec goes on matching, whatever else changes."""
        given = {name for name, omitted in vars(Declared()).items() if vars(self)[name] != omitted}
        return given <= _SELF_CONTAINED_FIELDS and all(rule.is_plain for rule in self.rules)

    @cached_property
    def has_rule_tags(self) -> bool:
        return any(rule.tags for rule in self.rules)

    @cached_property
    def references(self) -> tuple[ObjectRef | Selector, ...]:
        """The peers that mean other SecurityGroups, each of them once."""
        peers = (entry.peer for entry in self.rules)
        return tuple(
            dict.fromkeys(peer for peer in peers if isinstance(peer, ObjectRef | Selector))
        )

    def address_sets(self, referrer: Key) -> set[Key]:
        """The keys of the AddressSets that the rules name, when `referrer` has this spec."""
        return {
            lookup.key(referrer) for lookup in self.lookups if isinstance(lookup, AddressSetRef)
        }


class InvalidSpecError(Exception):
    def __init__(self, *errors: FieldError) -> None:
        super().__init__("; ".join(map(str, errors)))
        self.errors = errors
