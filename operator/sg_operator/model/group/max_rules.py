"""What must become of a group's own limit on rules, which EC2 changes some time after it is asked.

Status records what was asked and when. That tells a read that is too old from drift, keeps a
failure after EC2 has stopped showing it, and is the only ground on which a limit is ever reset.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from enum import Enum, auto
from typing import NamedTuple

from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.request import Request
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.live import LiveGroup, UpdateState
from sg_operator.model.plan import Change, ChangeKind, Plan
from sg_operator.model.rule import IP_FAMILIES, Direction, PeerKind, Rule
from sg_operator.model.stored.status import ManagedMaxRules, Status

RETRY_AFTER = timedelta(minutes=10)
# EC2 does not tell the account's quota. This guess decides only the order and size of the writes.
USUAL_QUOTA = 60


class Stage(Enum):
    DUE = auto()  # EC2 is to be asked
    UNDER_WAY = auto()  # or done, and reads do not show that yet
    AFTER_REMOVALS = auto()
    TOO_MANY_RULES = auto()
    FAILED = auto()  # and not to be tried again yet


class Limits(NamedTuple):
    """A group's own limit, and the one that it is to have. None is the account's quota."""

    old: int | None
    new: int | None


class MaxRulesPlan(NamedTuple):
    """A change of a group's limit, and how far it has come."""

    old: int | None
    new: int | None
    stage: Stage
    goes_first: bool = False  # before the additions, and otherwise after the removals
    failure: str | None = None  # EC2's reason, from the last try
    rules: int = 0  # the least that the group's fullest direction counts as

    @property
    def change(self) -> Change:
        if self.new is None:
            return Change(ChangeKind.RESET, "maxRules")
        return Change(ChangeKind.SET, f"maxRules to {self.new}")

    def problems(self, *, was_ready: bool) -> list[Problem]:
        """Why the change has not been made. A removal that waits has a problem of its own."""
        if self.stage is Stage.TOO_MANY_RULES:
            message = (
                f"Cannot {self.change}: the group has {self.rules} rules of one direction and IP"
                " version. Raise spec.maxRules, or declare fewer rules."
            )
            return [Problem(Reason.QUOTA_EXCEEDED, message)]
        problems = []
        if self.failure:
            message = (
                f"EC2 could not {self.change}: {self.failure.rstrip('. ')}. Remove the cause, or"
                f" {'change' if self.new else 'put back'} spec.maxRules. It is tried again every"
                f" {RETRY_AFTER.seconds // 60} minutes, and when the group has fewer rules."
            )
            problems.append(Problem(Reason.QUOTA_EXCEEDED, message))
        if self.stage is Stage.UNDER_WAY:
            # Only a conclusive problem is retried beside one that stalls the object.
            message = f"Waiting for EC2 to {self.change}."
            problems.append(Problem(Reason.PROGRESSING, message, inconclusive=was_ready))
        return problems


def managed_limits(request: Request, choice: Choice) -> Limits | None:
    """The group's limit and the one to give it, or None if the object is to leave it alone."""
    old, new = choice.max_rules, request.declared.max_rules
    if request.rule_owner or choice.action in (Action.REFUSE, Action.EXPIRE):
        return None
    if new is None:
        return Limits(old, None) if choice.group and choice.status.managed_max_rules else None
    permit = request.permit.in_vpc(choice.vpc_id)
    is_raise = old is None or new > old
    return None if is_raise and (permit.ban or permit.max_rules_cap(new)) else Limits(old, new)


def plan_max_rules(snapshot: Snapshot, changes: Plan) -> MaxRulesPlan | None:
    """The change of the limit that goes with these changes to rules, if one is needed."""
    if (limits := managed_limits(snapshot.request, snapshot.choice)) is None:
        return None
    (old, new), group = limits, snapshot.choice.group
    if group is None:
        return MaxRulesPlan(old, new, Stage.DUE, goes_first=True)
    record = snapshot.choice.status.managed_max_rules
    if old == new and not _may_yet_change(snapshot, group, record):
        return None
    present = [live.rule for live in snapshot.rules]
    count, room = _fullest(present), new or USUAL_QUOTA
    goes_first = count <= room and room > (old or USUAL_QUOTA)
    if changes.add and not (old and new):  # it may be a raise, and is no hindrance if all fit
        goes_first |= _fullest([*present, *(wanted.rule for wanted in changes.add)]) <= room
    asked = record if record and record.value == new and record.is_outstanding else None
    failure = _failure(group, asked) if asked and old != new else None

    if old == new:  # as after a create, the limit may show before it is in force
        stage, goes_first = Stage.UNDER_WAY, bool(new) and group.is_updating_max_rules
    elif group.is_updating_max_rules:
        stage = Stage.UNDER_WAY
    elif count > room and changes.remove:
        stage = Stage.AFTER_REMOVALS
    elif new and count > new:
        stage = Stage.TOO_MANY_RULES
    elif asked and failure:
        has_shrunk = len(present) < (asked.rule_count or 0)
        stage = Stage.FAILED if _is_within(RETRY_AFTER, asked, snapshot) else Stage.DUE
        stage = Stage.DUE if has_shrunk else stage
    else:
        window = snapshot.request.settings.consistency_window
        stage = Stage.UNDER_WAY if asked and _is_within(window, asked, snapshot) else Stage.DUE
    return MaxRulesPlan(old, new, stage, goes_first, failure, count)


def with_max_rules(status: Status, snapshot: Snapshot, left: MaxRulesPlan | None) -> Status:
    """Record the group's limit, and the outcome of its change. `left` is what is not done yet."""
    request, record = snapshot.request, status.managed_max_rules
    if request.rule_owner:
        return status
    if not (left and left.stage is Stage.UNDER_WAY):  # when the read may be the older one
        status = status.but(max_rules=snapshot.choice.max_rules)
    if request.only_observes or not (limits := managed_limits(request, snapshot.choice)):
        return status
    if left is None:
        asked_at = record.asked_at if record else None
        record = ManagedMaxRules(value=limits.new, asked_at=asked_at) if limits.new else None
    elif record and left.failure:
        record = record.model_copy(update={"failure": left.failure})
    return status.but(managed_max_rules=record)


def _may_yet_change(snapshot: Snapshot, group: LiveGroup, record: ManagedMaxRules | None) -> bool:
    """Whether a group that shows the wanted limit may be about to get another, or have one."""
    if group.is_updating_max_rules:
        return True
    if record is None:
        return False
    is_recent = _is_within(snapshot.request.settings.consistency_window, record, snapshot)
    if group.max_rules:
        return is_recent and record.value != group.max_rules and not record.failure
    # The record ends here, so the read must not be from before a limit was set.
    update = group.max_rules_update
    shows_the_end = update and update.value == record.value and record.is_outstanding
    return (is_recent or snapshot.may_be_stale) and not shows_the_end


def _failure(group: LiveGroup, asked: ManagedMaxRules) -> str | None:
    """Why the change that was asked for failed, as EC2 shows it now or did earlier."""
    update = group.max_rules_update
    if update and update.state is UpdateState.FAILED and update.value in (asked.value, None):
        return update.message or "it gave no reason"
    return asked.failure


def _is_within(period: timedelta, record: ManagedMaxRules, snapshot: Snapshot) -> bool:
    """Whether EC2 was asked that recently. A time far ahead comes from a clock that was wrong."""
    return record.asked_at is not None and abs(snapshot.now - record.asked_at) <= period


def _fullest(rules: Iterable[Rule]) -> int:
    """The least that these rules count as in one direction and IP version.

    Prefix lists are left for EC2 to judge, since their weights and versions are not read.
    """
    counts = Counter((traffic.direction, peer.kind) for traffic, peer in rules)
    return max(
        counts[direction, family] + counts[direction, PeerKind.GROUP]
        for direction in Direction
        for family in IP_FAMILIES
    )
