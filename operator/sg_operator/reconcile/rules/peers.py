"""What a group's references point to at this moment."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sg_operator.ec2.errors import AwsError
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import GroupName, Selector
from sg_operator.model.desired import Member, qualified_name
from sg_operator.model.group.choose import Choice
from sg_operator.model.group.snapshot import (
    Peers,
    lists_to_look_up,
    out_of_reach,
    peer_names,
    peers_to_name,
)
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.rule import SELF, Peer, PeerKind
from sg_operator.model.stored.group import GroupResource
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.rules.answers import read_answers, unreadable
from sg_operator.reconcile.scope import Scope

T = TypeVar("T")
_UNDER_WAY = (None, Reason.PROGRESSING, Reason.THROTTLED)


@dataclass(frozen=True, slots=True)
class StoreDirectory:
    context: Context
    ids_by_name: Mapping[str, str]
    selectors: Collection[Selector] = ()  # the referrer's, since only their matches are asked for

    def member(self, key: Key) -> Member | None:
        resource = self.context.store.get(key)
        return self._as_member(resource) if resource else None

    def members(self, namespace: str) -> Iterable[Member]:
        store = self.context.store
        keys = {key for each in self.selectors for key in store.by_label.matching(each, namespace)}
        return map(self._as_member, filter(None, map(store.get, sorted(keys))))

    def sees(self, namespace: str) -> bool:
        return self.context.sees(namespace)

    def id_named(self, name: str) -> str | None:
        return self.ids_by_name.get(name.lower())

    def _as_member(self, resource: GroupResource) -> Member:
        status, adoption = resource.status, resource.declared.adopt
        empty = status.id is None or self.context.is_empty(status.id)
        return Member(
            resource.key,
            resource.labels,
            None if empty else status.id,
            status.owner_id,
            status.region,
            leaving=resource.deleting and empty,
            has_no_group=empty and resource.has_no_group,
            is_pending=empty and resource.reason in _UNDER_WAY,
            adopts=adoption.group_id if adoption else None,
        )


async def read_peers(
    scope: Scope,
    choice: Choice,
    account: str,
    live: Sequence[LiveRule],
    earlier: Peers | None = None,  # from this reconcile, whose lookups still stand
) -> Peers:
    context, declared = scope.context, scope.request.declared.rules
    if earlier:
        directory, answers = earlier.directory, earlier.answers
    else:
        lookups = scope.request.declared.lookups | lists_to_look_up(scope.request, choice, live)
        answers = await read_answers(scope, lookups, choice.vpc_id, account)
        selectors = {each.peer for each in declared if isinstance(each.peer, Selector)}
        directory = StoreDirectory(context, await _look_up_names(scope, choice, account), selectors)
    literal = {each.peer for each in declared if isinstance(each.peer, Peer)} - {SELF}
    selected = {each.traffic for each in declared if isinstance(each.peer, Selector)}
    in_force = (e for e in declared if selected and e.is_in_force(context.clock.now()))
    named = {(entry.traffic, entry.peer) for entry in in_force}
    candidates = {
        each.rule.peer.value: each.user_id or account
        for each in (scope.request.own_among(live) if selected else ())
        if each.rule.peer.kind is PeerKind.GROUP and each.rule.traffic in selected
        if each.rule not in named
    }
    strangers = {e: its for e, its in candidates.items() if not context.store.owner_of(e)}
    groups = await _found({e: _read_peer(scope, e, its, account) for e, its in strangers.items()})

    unproven = literal - {each.rule.peer for each in live} if scope.request.only_observes else ()
    ids = sorted(each.value for each in unproven if each.kind is PeerKind.GROUP)
    missing = frozenset(ids).difference(await _found({e: scope.find.visible(e) for e in ids}))
    names, problems = await _read_names(scope, live, account)
    unread = candidates.keys() - strangers.keys()

    def lost_its_object(group_id: str) -> bool:
        return group_id in unread and not context.store.owner_of(group_id)

    return Peers(
        *(directory, groups, missing, context.is_empty, answers, names, problems, lost_its_object),
        lost_crd=context.store.awaits_restore,
    )


async def _read_names(
    scope: Scope, live: Sequence[LiveRule], account: str
) -> tuple[Mapping[str, str | None], list[Problem]]:
    asked = peers_to_name(scope.request.declared, live)
    try:
        shown = await _found({each: scope.find.visible(each) for each in asked})
    except AwsError as error:
        doing = "Cannot read the peers' names for keepRules, so their rules stay"
        problem = Problem(Reason.REFERENCE_NOT_FOUND, f"{doing}: {unreadable(error).cause}.")
        return dict.fromkeys(asked), [problem]
    return peer_names(asked, shown, account), []


async def _look_up_names(scope: Scope, choice: Choice, own_account: str) -> dict[str, str]:
    wanted = {}
    for each in scope.request.declared.rules:
        if isinstance(each.peer, GroupName):
            account = each.user_id if each.user_id != own_account else None
            wanted[qualified_name(each.peer.name.lower(), account)] = each.peer.name, account
    wanted.pop(choice.name.lower(), None)
    find = scope.find.group_named
    groups = await _found({k: find(name, choice.vpc_id, its) for k, (name, its) in wanted.items()})
    return {name: group.id for name, group in groups.items()}


async def _found(questions: Mapping[str, Awaitable[T | None]]) -> dict[str, T]:
    """They are asked together, so that they share calls."""
    answers = await asyncio.gather(*questions.values()) if questions else []
    return {key: answer for key, answer in zip(questions, answers, strict=True) if answer}


async def _read_peer(
    scope: Scope, group_id: str, account: str, own_account: str
) -> LiveGroup | Problem | None:
    """Only a group's own account shows its tags."""
    context = scope.context
    try:
        if account == own_account:
            return await scope.find.group(group_id)
        for policy in (each.policy for each in context.store.classes):
            ec2 = context.cloud.of_class(policy)
            if ec2.region != scope.ec2.region:
                continue
            if account == (policy.role.account if policy.role else await ec2.account()):
                return await ec2.find.group(group_id)
    except AwsError as error:
        problem = error.problem()
        return problem._replace(message=f"its peer cannot be read. {problem.message}")
    return out_of_reach(group_id, account) if context.settings.classes else None
