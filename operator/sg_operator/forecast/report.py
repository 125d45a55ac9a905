"""What a forecast has found. `plan` prints it, and `reach` and `audit` judge it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from sg_operator.analysis.exposure import Exposure
from sg_operator.analysis.firewall import Applied
from sg_operator.analysis.quota import Overrun
from sg_operator.forecast.lost_tags import lost_tags
from sg_operator.model.base.key import Key
from sg_operator.model.declared import FieldError
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.deletion import deletion_weight
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.live import LiveGroup, LivePrefixList, LiveRule
from sg_operator.model.mistakes.warnings import SpecWarning
from sg_operator.model.policy.class_policy import Role
from sg_operator.model.rule import Rule
from sg_operator.model.stored.with_rules import ResourceWithRules


def group_id_of(plan: GroupPlan) -> str:
    """The ID of a plan's group. Its object's namespace and name stand in for that of a new one."""
    group = plan.snapshot.choice.group
    return group.id if group else str(plan.snapshot.request.resource.key)


class Place(NamedTuple):
    """A region, and the role that leads to an account. None is the default one."""

    region: str | None = None
    role: Role | None = None


class EndChange(NamedTuple):
    """A rule that stays, and is to end at another time. None is never."""

    live: LiveRule
    old: datetime | None
    new: datetime | None

    @property
    def prolongs(self) -> bool:
        return self.old is not None and (self.new is None or self.new > self.old)


class Crossing(NamedTuple):
    """An addition whose peer is in another VPC, which may not be connected to the group's."""

    addition: DesiredRule
    peer_vpc: str
    held: Sequence[tuple[str, LiveRule]]  # what stays if EC2 refuses it, with each group's ID


class PlannedGroup(NamedTuple):
    """All that one SecurityGroup or rule set would do."""

    plan: GroupPlan
    overruns: Sequence[Overrun]
    lists: Mapping[str, LivePrefixList]  # those that EC2 shows, by ID
    former: Sequence[GroupPlan] = ()  # of a rule set, for each group that it leaves
    end_changes: Sequence[EndChange] = ()
    crossings: Sequence[Crossing] = ()
    exposures: Sequence[Exposure] = ()
    unexamined: Sequence[Rule] = ()  # these may be exposures, but their lists could not be read

    @property
    def resource(self) -> ResourceWithRules:
        return self.plan.snapshot.request.resource

    @property
    def key(self) -> Key:
        return self.resource.key

    @property
    def is_rule_set(self) -> bool:
        return self.plan.snapshot.request.rule_owner is not None

    @property
    def choice(self) -> Choice:
        return self.plan.snapshot.choice

    @property
    def only_observes(self) -> bool:
        return self.plan.snapshot.request.only_observes

    @property
    def changed_rule_ids(self) -> set[str]:
        """The rules that stay, and get another description, another end or other tags."""
        retagged = (edit for edit in self.plan.tag_edits if edit.changes())
        described = {change.live.id for change in self.plan.rules.describe}
        described |= {edit.live.id for edit in retagged}
        return described | {change.live.id for change in self.end_changes}

    @property
    def lost_tags(self) -> dict[LiveRule, dict[str, str]]:
        """The tags that each replaced rule has, and that no spec gives to its replacement."""
        lost = (lost_tags(plan, self.plan.rules.add) for plan in (self.plan, *self.former))
        return {live: tags for of_plan in lost for live, tags in of_plan.items()}

    @property
    def taken_from(self) -> str | None:
        """The cluster that the object takes its group or its rules from, if it does."""
        snapshots = (plan.snapshot for plan in (self.plan, *self.former))
        takes = self.choice.previous or any(snapshot.to_take for snapshot in snapshots)
        return self.plan.snapshot.request.settings.take_over_from if takes else None

    @property
    def action(self) -> str:
        """What `plan` calls the change: create, adopt, update or none.

        An observed object adopts nothing, so it shows as none if the group already matches.
        """
        if self.plan.action is Action.CREATE:
            return "create"
        differs_here = self.plan.differs or self.end_changes
        is_adopting = self.plan.action is Action.ADOPT or self.taken_from
        if is_adopting and (differs_here or not self.only_observes):
            return "adopt"
        plans = self.plan, *self.former
        differs = any(plan.differs or plan.without_room for plan in plans)
        return "update" if differs or differs_here else "none"


class Blocker(NamedTuple):
    kind: Literal["protection", "pause", "refusal", "interface", "association", "rule"]
    id: str | None  # of the interface, the VPC, or the group that has the rule
    message: str


class Referrer(NamedTuple):
    group: LiveGroup
    rules: Sequence[LiveRule]


@dataclass
class Deletion:
    """All that the pruning of one SecurityGroup or rule set would do."""

    request: Request  # as the operator would see it, once it is deleted
    group: LiveGroup | None = None  # the one that a SecurityGroup owns
    rules: Sequence[LiveRule] = ()  # of that group
    leaves: Sequence[GroupPlan] = ()  # for each group in which it first removes rules
    blockers: list[Blocker] = field(default_factory=list)
    # Other groups, each with its rules that refer to this group and are removed with it.
    referrers_losing_rules: list[Referrer] = field(default_factory=list)
    renamed_to: Key | None = None
    is_delayed: bool = False  # its group stays until every other object has acted

    @property
    def key(self) -> Key:
        return self.request.resource.key

    @property
    def action(self) -> str:
        keeps = self.request.retains(self.group)
        return "retain" if keeps or self.request.resource.lifecycle.observe else "delete"

    @property
    def deletes_group(self) -> bool:
        return bool(self.group) and self.action == "delete" and not self.blockers

    @property
    def is_retained(self) -> bool:
        """True if the object goes, and leaves its group or its rules in EC2."""
        return self.action == "retain" and not self.blockers

    @property
    def is_refused(self) -> bool:
        """True if protection or a pause stops the deletion, so the object stays as it is."""
        return any(blocker.kind in ("protection", "pause", "refusal") for blocker in self.blockers)

    @property
    def cut_count(self) -> int:
        """How many cuts the brake would count for this deletion."""
        if self.action == "retain" or self.is_refused:
            return 0
        return (
            deletion_weight(self.rules)
            if self.group
            else sum(len(plan.cuts) for plan in self.leaves)
        )


@dataclass(frozen=True)
class Forecast:
    """All that the operator would do with some manifests, with the errors and warnings."""

    notes: Sequence[tuple[Key, FieldError | SpecWarning]] = ()
    groups: Sequence[PlannedGroup] = ()  # and rule sets
    account: str | None = None
    region: str | None = None
    objects: Mapping[str, Key] = field(default_factory=dict)  # by the ID of each one's group
    peer_names: Mapping[str, str] = field(default_factory=dict)  # in EC2, by ID
    unseen: Collection[Key] = ()  # the objects that only ownership tags tell of
    deletions: Sequence[Deletion] = ()
    removed: Sequence[Key] = ()  # sets and classes that only the base has
    removal_budget: int = 0
    cuts_if_deleted_last: int = 0  # what the brake counts if groups outlast every other change
    # The number of interfaces in each group that loses traffic. None if they may not be read.
    interfaces: Mapping[str, int | None] = field(default_factory=dict)
    # Each affected group as it ends up, by its place and its ID, if asked for. None is deleted.
    applied: Mapping[Place, Mapping[str, Applied | None]] = field(default_factory=dict)

    @property
    def cut_count(self) -> int:
        """How many cuts the brake would count for the whole change, in the worse order."""
        enforced = (
            group for group in self.groups if group.choice.group and not group.only_observes
        )
        plans = [plan for group in enforced for plan in (group.plan, *group.former)]
        rule_cuts = sum(len(plan.cuts) for plan in plans)
        # A deletion that waits also counts the rules that its group gains meanwhile.
        doomed = {
            deletion.group.id
            for deletion in self.deletions
            if deletion.group and deletion.cut_count
        }
        gained = sum(
            len(plan.rules.add) for plan in plans if plan.snapshot.choice.status.id in doomed
        )
        deleted = sum(deletion.cut_count for deletion in self.deletions)
        return max(rule_cuts + gained + deleted, self.cuts_if_deleted_last)

    def name_of(self, peer_id: str) -> Key | str | None:
        """What to call a group or a prefix list: its object, or else its name in EC2."""
        return self.objects.get(peer_id) or self.peer_names.get(peer_id)

    @property
    def trips_the_brake(self) -> bool:
        return 0 < self.removal_budget < self.cut_count

    @property
    def has_changes(self) -> bool:
        changes = any(group.action != "none" for group in self.groups)
        return bool(changes or self.deletions or self.removed)
