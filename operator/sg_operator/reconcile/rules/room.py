"""How many additions to send in the next call, so that a full group takes few.

EC2 refuses a call whole, and does not say how much of it would have fitted. So the rules that
should fit are sent, and then the next one alone, whose refusal shows that the group is full. Rules
get the room in their order whatever quota is assumed, so a wrong one costs only calls.

A rule's *level* is how many rules its direction and IP version count as, once it has been added.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from more_itertools import ilen

from sg_operator.analysis.quota import Pool, usage
from sg_operator.ec2.cloud import Ec2
from sg_operator.ec2.errors import AwsError
from sg_operator.model.desired import DesiredRule
from sg_operator.model.group.max_rules import USUAL_QUOTA
from sg_operator.model.group.snapshot import Snapshot
from sg_operator.model.live import LivePrefixList, LiveRule
from sg_operator.model.live_index import By, values_in
from sg_operator.model.rule import PeerKind, Rule

_EVERY_KIND = None


class Room:
    """The count of one group's rules during a reconcile, and what EC2 has shown of its limit."""

    def __init__(self, ec2: Ec2, group_id: str, snapshot: Snapshot) -> None:
        self._ec2, self._account, self._group_id = ec2, ec2.rule_quota, group_id
        self._own_limit = snapshot.choice.max_rules
        self._lists: dict[str, LivePrefixList] = {}
        self._weighed: set[str] = set()
        self._needs: dict[Hashable, Counter[Pool]] = {}
        self._start(set(values_in(snapshot.rules, By.FORM)))
        # A group that is larger than usual, and has no room, most likely has just the quota.
        self._guess = max([USUAL_QUOTA, *self._used.values()])

    def count(self, rules: Sequence[LiveRule]) -> None:
        """Take in a new read of the group. If it differs from the count, start again."""
        if (present := set(values_in(rules, By.FORM))) != self._present:
            self._start(present)
        self._is_miscounted = False

    def _start(self, present: set[Rule]) -> None:
        self._present = present
        self._used = usage(self._present, self._lists)
        self._is_miscounted = False
        self._accepted, self._refused = 0, math.inf  # the highest such level, and the lowest
        self._full: dict[Hashable, tuple[int, AwsError]] = {}  # the level refused, by kind of rule

    async def weigh(self, additions: Iterable[DesiredRule]) -> None:
        """Read the weights of the prefix lists, which count as one rule each until then."""
        rules = (*self._present, *(wanted.rule for wanted in additions))
        if list_ids := sorted(_list_ids(rules) - self._weighed):
            self._weighed.update(list_ids)
            with suppress(AwsError):  # EC2 then has to judge more of the rules
                found = await asyncio.gather(*map(self._ec2.find.prefix_list, list_ids))
                self._lists |= {listed.id: listed for listed in found if listed and listed.weight}
            self._needs.clear()
            self._used = usage(self._present, self._lists)

    @property
    def was_full(self) -> bool:
        """True if EC2 has lately refused the group a rule for want of room."""
        return self._group_id in self._account.refusals

    @property
    def seeks_quota(self) -> bool:
        """True if the next calls have to find the account's quota."""
        return self._refused < math.inf and not self._limit and self._is_exact(())

    def next_call(self, pending: Sequence[DesiredRule]) -> Sequence[DesiredRule]:
        """The first of these rules that should fit together, or else the first alone."""
        full = self._full.get(_EVERY_KIND)
        if full and full[0] == self._accepted + 1 == self._refused and self._is_exact(pending):
            return self._all_within(self._accepted, pending) or pending[:1]
        if (level := self._level_to_try()) == math.inf:
            return pending
        return pending[: max(1, ilen(takewhile(lambda each: each <= level, self._levels(pending))))]

    def refusal_of(self, rule: Rule) -> AwsError | None:
        """EC2's refusal of another rule, if that shows that there is no room for this one."""
        for kind in (_EVERY_KIND, _kind(rule)):
            if (full := self._full.get(kind)) and self._level(rule, self._used) >= full[0]:
                return full[1]
        return None

    def assume_no_change(self, pending: Sequence[DesiredRule]) -> None:
        """Let the group's last refusal stand for the rules that exceed the known limit."""
        error = self._account.refusals.get(self._group_id)
        if error and self._limit and self._accepted <= self._limit and self._is_exact(pending):
            self._full.setdefault(_EVERY_KIND, (self._limit + 1, error))

    def accepted(self, sent: Sequence[DesiredRule]) -> None:
        level = max(self._levels(sent))
        new = {wanted.rule for wanted in sent} - self._present
        self._present |= new
        self._used.update(usage(new, self._lists))
        self._accepted = max(self._accepted, level)
        if level >= self._refused:
            self._refused = math.inf
        if not self._own_limit and self._limit and level > self._limit and self._is_exact(()):
            self._account.value = None  # it has been raised

    def refused(self, sent: Sequence[DesiredRule], error: AwsError) -> None:
        """Note that there was no room for all of these."""
        level, first = max(self._levels(sent)), sent[0].rule
        self._refused = min(self._refused, level)
        self._is_miscounted |= level <= self._accepted
        is_exact = level > 0 and error.is_about_rule_quota and self._is_exact(sent)
        tells_of_account = is_exact and not self._own_limit
        if tells_of_account and self._limit and level <= self._limit:
            self._account.value = None  # it has been lowered
        if len(sent) > 1:
            return
        self._full[_EVERY_KIND if is_exact else _kind(first)] = level, error
        self._account.refusals[self._group_id] = error.again()
        # A group may have more than the quota, so its size alone overrules nothing.
        is_likely = not self._limit and max(self._need(first).values()) == 1
        if tells_of_account and (self._accepted == level - 1 or is_likely):
            self._account.value = level - 1

    def removed(self, rules: Iterable[Rule]) -> None:
        gone = self._present.intersection(rules)
        self._present -= gone
        self._used.subtract(usage(gone, self._lists))
        self._full = {kind: full for kind, full in self._full.items() if kind is _EVERY_KIND}

    def lost_count(self) -> None:
        """Note that the group may have rules that the last read did not show."""
        self._is_miscounted = True

    @property
    def _limit(self) -> int | None:
        return self._own_limit or self._account.value

    def _level_to_try(self) -> float:
        if self._limit and self._accepted <= self._limit < self._refused:
            return self._limit
        if self._refused == math.inf:
            return math.inf
        if self._accepted <= self._guess < self._refused:
            return self._guess
        # One rule shows whether there is any room. Then only a search can find the quota.
        return self._accepted and min(self._refused - 1, (self._accepted + self._refused) // 2)

    def _all_within(self, quota: int, pending: Iterable[DesiredRule]) -> list[DesiredRule]:
        """The rules that fit a quota that is certain, so that others can be passed over."""
        used, fitting = self._used.copy(), []
        for wanted in pending:
            if self._level(wanted.rule, used) <= quota:
                used.update(self._need(wanted.rule))
                fitting.append(wanted)
        return fitting

    def _is_exact(self, additions: Iterable[DesiredRule]) -> bool:
        """Whether the levels are those that EC2 sees, so that one refusal tells of other rules."""
        rules = (*self._present, *(wanted.rule for wanted in additions))
        return not self._is_miscounted and _list_ids(rules) <= self._lists.keys()

    def _levels(self, additions: Iterable[DesiredRule]) -> Iterator[int]:
        """The level of each rule, if they are added one after the other."""
        used = self._used.copy()
        for wanted in additions:
            yield self._level(wanted.rule, used)
            used.update(() if wanted.rule in self._present else self._need(wanted.rule))

    def _level(self, rule: Rule, used: Counter[Pool]) -> int:
        if rule in self._present:  # it is sent only to confirm that
            return 0
        return max(used[pool] + weight for pool, weight in self._need(rule).items())

    def _need(self, rule: Rule) -> Counter[Pool]:
        if (kind := _kind(rule)) not in self._needs:
            self._needs[kind] = usage([rule], self._lists)
        return self._needs[kind]


def _kind(rule: Rule) -> Hashable:
    """What the rules that take the same room have in common. Prefix lists differ in weight."""
    return (rule.pool, rule.peer.value) if rule.peer.kind is PeerKind.PREFIX_LIST else rule.pool


def _list_ids(rules: Iterable[Rule]) -> set[str]:
    return {peer.value for _, peer in rules if peer.kind is PeerKind.PREFIX_LIST}
