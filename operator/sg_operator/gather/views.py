"""What the gatherer reads from: Kubernetes objects, and EC2.

The operator passes its store, and EC2 with its journal laid over it. The commands pass manifests,
and EC2 with a forecast laid over it.
"""

from collections.abc import (
    Awaitable,
    Callable,
    Collection,
    Hashable,
    Iterable,
    Mapping,
    Sequence,
)
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import Selector
from sg_operator.model.live import Interface, LiveGroup, LivePrefixList, LiveRule, LiveVpc, Owner
from sg_operator.model.lookup import Answer, GroupTags
from sg_operator.model.policy.class_policy import ClassPolicy, Role
from sg_operator.model.policy.placement import Placement
from sg_operator.model.rule import Peer
from sg_operator.model.stored.status import Intent
from sg_operator.model.stored.with_rules import GroupResource, ResourceWithRules, RuleSet


class ObjectView(Protocol):
    """The Kubernetes objects: those that the operator watches, or those in some manifests."""

    def group(self, key: Key) -> GroupResource | None: ...

    def selected(self, selector: Selector, namespace: str) -> Iterable[GroupResource]: ...

    def owner_of(self, group_id: str) -> GroupResource | None:
        """The object whose status records that it owns the group."""

    def rule_sets_on(
        self, *targets: Hashable, also: Iterable[Key] = (), needing: Iterable[LiveRule] = ()
    ) -> list[RuleSet]:
        """The rule sets on record in a group, by its ID, or that have an Aim and are not Ready.

        If `needing` has rules, those that surely need none of them are left out.
        """

    def address_set(self, key: Key) -> Answer: ...

    def classes(self) -> Iterable[ClassPolicy]: ...

    def placement_of(self, resource: ResourceWithRules) -> Placement: ...

    async def vpc_id_of(self, key: Key) -> str | Problem:
        """The ID in the status of one of ACK's VPC objects."""

    def sees_groups_in(self, namespace: str) -> bool: ...

    def sees(self, key: Key) -> bool:
        """False if that object's spec cannot be seen, so that its absence would prove nothing."""

    def awaits_restore(self, kind: str) -> bool:
        """True while objects that went with the kind's CRD may yet come back."""


class Ec2View(Protocol):
    """One account and region. A method without an account in its name means this account's."""

    region: str
    place: str  # names the region and the role

    async def account(self) -> str: ...

    async def current_account(self) -> str:
        """Ask AWS for the account again, since renewed credentials can be another account's."""

    async def group(self, group_id: str) -> LiveGroup | None: ...

    async def visible(self, group_id: str) -> LiveGroup | None:
        """A group of any account that shares a VPC with this one."""

    async def groups_of(self, key: Key) -> list[LiveGroup]:
        """The groups whose tags name an object of this namespace and name, in any cluster."""

    async def group_named(
        self, name: str, vpc_id: str, account: str | None = None
    ) -> LiveGroup | None: ...

    async def groups_tagged(self, wanted: GroupTags, vpc_id: str) -> list[LiveGroup]: ...

    async def groups_referring_to(self, group_id: str) -> list[LiveGroup]: ...

    async def groups_with_rules_of(self, rule_set: Owner) -> list[str]: ...

    async def rules(self, group_id: str, *, expect_some: bool = False) -> Sequence[LiveRule]: ...

    async def rules_to(
        self, peer: Peer, group_ids: Sequence[str]
    ) -> Callable[[str], list[LiveRule]]: ...

    async def interfaces_using(self, group_id: str) -> list[Interface]: ...

    async def associated_vpcs(self, group_id: str) -> list[str] | None:
        """The IDs of the other VPCs that a group is associated with, or None if that is unknown."""

    async def prefix_list(self, list_id: str) -> LivePrefixList | None: ...

    async def prefix_lists_named(self, name: str) -> list[LivePrefixList]: ...

    async def vpcs(self) -> list[LiveVpc]: ...

    async def default_vpc_id(self) -> str | None: ...

    async def is_dual_stack(self, vpc_id: str) -> bool: ...


class Freshness:
    """How far EC2's reads may trail recent writes. This base class knows of no recent write."""

    def has_settled(self, written: datetime | None) -> bool:
        """True once every read shows what was written at that time."""
        return True

    def is_absent(self, group_id: str) -> bool:
        """True for a group that is known to have gone, whatever a read shows."""
        return False

    def note_absent(self, group_id: str) -> None:
        """Remember that reads have proven a group gone."""

    def is_empty(self, group_id: str) -> bool:
        """True for a group that can send and receive nothing: it has gone, or is about to."""
        return self.is_absent(group_id)

    def may_be_stale(self, group_id: str) -> bool:
        """True if a read of the group may predate a write that nothing makes up for."""
        return False

    def removed_rule_ids(self, group_id: str) -> Collection[str]:
        """The rules that this process has lately removed from the group."""
        return ()

    def may_have_rewrites(self, group_id: str, parties: Iterable[ResourceWithRules]) -> bool:
        """True if one of those objects may have modified a rule that reads show in its old form."""
        return False

    def may_retag(self, group_id: str) -> bool:
        """False if IAM has lately denied tagging the group's rules."""
        return True

    def new_group_of(self, owner: Owner) -> str | None:
        """The ID of a group that surely has this owner's tags, too lately for every read."""
        return None

    def may_hide_group_of(self, owner: Owner) -> bool:
        """True if a group may have been tagged for this owner too lately for reads to show it."""
        return False

    def may_hide_rules_of(
        self, rule_set: Owner, group_id: str, unseen: Mapping[str, str], shown: Collection[str]
    ) -> bool:
        """True if a read of the group may lack a rule that the rule set has lately made.

        `shown` has the rule IDs in that read. `unseen` has the fingerprints, by rule ID, of the
        recorded rules that it lacks.
        """
        return False

    def claimant_of(self, group_id: str) -> Owner | None:
        """The object whose ownership tags are too new for every read to show them."""
        return None

    def was_refused(self, key: Key, intent: Intent | None) -> bool:
        """True if that create or adoption is known to have come to nothing."""
        return False


async def _never_yield() -> None:
    """Return at once: the default for `give_way`, where no other task is waiting."""


@dataclass(frozen=True, slots=True)
class Views:
    """Everything that the gatherer reads from, shared by all objects."""

    settings: Settings
    objects: ObjectView
    ec2: Callable[[str | None, Role | None], Ec2View]  # None is the default region, or no role
    freshness: Freshness
    now: Callable[[], datetime]
    give_way: Callable[[], Awaitable[None]] = _never_yield  # to other tasks, before planning
    is_forecast: bool = False  # no write will follow, so EC2's refusals have to be foreseen
