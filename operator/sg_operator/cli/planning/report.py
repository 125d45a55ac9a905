"""What `plan` prints, in any format."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sg_operator.analysis.exposure import Exposure
from sg_operator.analysis.quota import Overrun
from sg_operator.cli.files.findings import Finding, errors_among
from sg_operator.cli.files.manifests import Manifest
from sg_operator.cli.planning.deletions import Deletion
from sg_operator.model.base.key import Key
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LivePrefixList


class PlannedGroup(NamedTuple):
    manifest: Manifest
    plan: GroupPlan
    exposures: Sequence[Exposure]
    overruns: Sequence[Overrun]
    lists: Mapping[str, LivePrefixList]  # those that EC2 shows, by ID
    former: Sequence[GroupPlan] = ()  # of a rule set, for each group that it leaves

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
    def action(self) -> str:
        """create, adopt, update or none. An observed object adopts nothing."""
        if self.plan.action is Action.CREATE:
            return "create"
        if self.plan.action is Action.ADOPT and (self.plan.differs or not self.only_observes):
            return "adopt"
        return "update" if any(each.differs for each in (self.plan, *self.former)) else "none"


class PlanReport(NamedTuple):
    findings: Sequence[Finding]
    groups: Sequence[PlannedGroup] = ()  # and rule sets
    account: str | None = None
    region: str | None = None
    objects: Mapping[str, Key] = {}  # by each group ID that the files or the ownership tags know
    deletions: Sequence[Deletion] = ()
    removed: Sequence[Key] = ()  # sets and classes that only the base has
    interfaces: Mapping[str, int | None] = {}  # in each group that loses traffic, if they were read
    removal_budget: int = 0

    @property
    def cut_count(self) -> int:
        """What the brake would count."""
        enforced = (e for e in self.groups if e.choice.group and not e.only_observes)
        of_rules = sum(len(plan.cuts) for each in enforced for plan in (each.plan, *each.former))
        return of_rules + sum(each.cut_count for each in self.deletions)

    @property
    def trips_the_brake(self) -> bool:
        return 0 < self.removal_budget < self.cut_count

    @property
    def exit_code(self) -> int:
        if errors_among(self.findings):
            return 1
        changes = any(each.action != "none" for each in self.groups)
        return 2 if changes or self.deletions or self.removed else 0
