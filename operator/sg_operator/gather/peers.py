"""Read what an object's references, selectors, sets and lookups stand for at this moment."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from sg_operator.ec2.errors import AwsError, Fault
from sg_operator.gather.scope import ReadScope
from sg_operator.gather.views import Freshness, ObjectView
from sg_operator.model import lookup
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.base.problem import Problem, Reason
from sg_operator.model.declared import GroupName, Selector
from sg_operator.model.desired import Directory, Member, qualified_name, unproven_ids
from sg_operator.model.group.choose import Choice
from sg_operator.model.group.snapshot import (
    Peers,
    lists_to_look_up,
    out_of_reach,
    peer_names,
    peers_to_name,
    tagged_for,
)
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.lookup import Answer, Answers, Failure, Lookup
from sg_operator.model.rule import SELF, Peer, PeerKind
from sg_operator.model.stored.with_rules import GroupResource, ResourceWithRules

K = TypeVar("K")
T = TypeVar("T")
_UNDER_WAY = (None, Reason.PROGRESSING, Reason.THROTTLED)


async def read_peers(
    scope: ReadScope,
    choice: Choice,
    account: str,
    live: Sequence[LiveRule],
    earlier: Peers | None = None,  # from this reconcile, whose lookups still stand
) -> Peers:
    views, resource = scope.views, scope.request.resource
    if earlier:
        answers, ids_by_name = earlier.answers, earlier.directory.ids_by_name
    else:
        answers = await _read_answers(scope, choice, account, live)
        ids_by_name = await _look_up_names(scope, choice, account)
    missing = await _missing_ids(scope, live) if scope.is_preview else frozenset[str]()
    names, problems = await _read_names(scope, live, account)
    await views.give_way()

    # With no wait between these two, each peer is either a member or read from EC2.
    directory = read_directory(views.objects, views.freshness, resource, ids_by_name)
    strangers = _selectable_strangers(scope, live, account)
    groups = await _found({key: _read_stranger(scope, key, its, account) for key, its in strangers})
    owners = (group.owner for group in groups.values() if isinstance(group, LiveGroup))
    objects = (views.objects.group(owner.key) for owner in owners if owner)
    if late := _as_members(views.objects, views.freshness, filter(None, objects)):
        directory = replace(directory, members=dict(sorted({**directory.members, **late}.items())))

    named = _group_ids(resource, live, ids_by_name, answers)
    return Peers(
        directory,
        groups,
        missing,
        frozenset(filter(views.freshness.is_empty, named)),
        answers,
        names,
        problems,
        lost_crd=views.objects.awaits_restore(KIND),
    )


def read_directory(
    objects: ObjectView,
    freshness: Freshness,
    referrer: ResourceWithRules,
    ids_by_name: Mapping[str, str],
) -> Directory:
    """The SecurityGroups that an object's references name and its selectors match."""
    found: list[GroupResource] = []
    unseen: set[str] = set()
    for peer in referrer.declared.references:
        namespace = peer.namespace or referrer.key.namespace
        if peer.namespace and not objects.sees_groups_in(namespace):
            unseen.add(namespace)
        elif isinstance(peer, Selector):
            found += objects.selected(peer, namespace)
        else:
            found += filter(None, [objects.group(peer.key(referrer.key))])
    members = dict(sorted(_as_members(objects, freshness, found).items()))
    return Directory(members, ids_by_name, frozenset(unseen))


def unreadable(error: AwsError) -> Failure:
    return Failure(error.problem().message.rstrip("."), is_unread=True)


def _as_members(
    objects: ObjectView, freshness: Freshness, resources: Iterable[GroupResource]
) -> dict[Key, Member]:
    members = {}
    for resource in resources:
        status, adoption = resource.status, resource.declared.adopt
        is_empty = status.id is None or freshness.is_empty(status.id)
        members[resource.key] = Member(
            resource.key,
            resource.labels,
            None if is_empty else status.id,
            status.owner_id,
            status.region,
            leaving=resource.deleting and is_empty,
            has_no_group=is_empty and resource.has_no_group,
            is_pending=is_empty and resource.reason in _UNDER_WAY,
            adopts=adoption.group_id if adoption else None,
            is_seen=objects.sees(resource.key),
        )
    return members


async def _read_answers(
    scope: ReadScope, choice: Choice, account: str, live: Sequence[LiveRule]
) -> Answers:
    lookups = scope.request.declared.lookups | lists_to_look_up(scope.request, choice, live)
    return await _together({each: _answer(scope, each, choice.vpc_id, account) for each in lookups})


async def _answer(scope: ReadScope, asked: Lookup, vpc_id: str, account: str) -> Answer:
    try:
        match asked:
            case lookup.AddressSetRef():
                return scope.views.objects.address_set(asked.key(scope.key))
            case lookup.VpcBlocks():
                return asked.among(await scope.find.vpcs(), vpc_id)
            case lookup.PrefixListName(name):
                return asked.among(await scope.find.prefix_lists_named(name), account)
            case lookup.GroupTags():
                groups = await scope.find.groups_tagged(asked, vpc_id)
                return asked.among({group.id: group.tags for group in groups})
    except AwsError as error:
        return unreadable(error)


async def _look_up_names(scope: ReadScope, choice: Choice, own_account: str) -> dict[str, str]:
    """The IDs of the groups that entries give by name, as a Directory wants them."""
    wanted = {}
    for entry in scope.request.declared.rules:
        if isinstance(entry.peer, GroupName):
            account = entry.user_id if entry.user_id != own_account else None
            wanted[qualified_name(entry.peer.name.lower(), account)] = entry.peer.name, account
    wanted.pop(choice.name.lower(), None)
    find = scope.find.group_named
    groups = await _found({k: find(name, choice.vpc_id, its) for k, (name, its) in wanted.items()})
    return {name: group.id for name, group in groups.items()}


async def _missing_ids(scope: ReadScope, live: Sequence[LiveRule]) -> frozenset[str]:
    """The groups and prefix lists that entries give by ID, and that EC2 does not have."""

    async def exists(peer: Peer) -> bool:
        if peer.kind is PeerKind.GROUP:
            return await scope.find.visible(peer.value) is not None
        try:
            return await scope.find.prefix_list(peer.value) is not None
        except AwsError as error:
            if error.fault is not Fault.DENIED:
                raise
            return True  # to enforce a rule to the list needs no permission to read it

    unproven = sorted(unproven_ids(scope.request.declared, live))
    answers = await _together({peer.value: exists(peer) for peer in unproven})
    return frozenset(peer_id for peer_id, is_there in answers.items() if not is_there)


async def _read_names(
    scope: ReadScope, live: Sequence[LiveRule], account: str
) -> tuple[Mapping[str, str | None], list[Problem]]:
    """The names of the live rules' peers, where keepRules needs them."""
    asked = peers_to_name(scope.request.declared, live)
    try:
        shown = await _found({group_id: scope.find.visible(group_id) for group_id in asked})
    except AwsError as error:
        doing = "Cannot read the peers' names for keepRules, so their rules stay"
        problem = Problem(Reason.REFERENCE_NOT_FOUND, f"{doing}: {unreadable(error).cause}.")
        return dict.fromkeys(asked), [problem]
    return peer_names(asked, shown, account), []


def _selectable_strangers(
    scope: ReadScope, live: Sequence[LiveRule], account: str
) -> Iterable[tuple[str, str]]:
    """The ID and account of each peer that a selector may have matched, and that has no object."""
    entries = scope.request.declared.rules
    if not (selected := {entry.traffic for entry in entries if isinstance(entry.peer, Selector)}):
        return ()
    now = scope.views.now()
    named = {(entry.traffic, entry.peer) for entry in entries if entry.is_in_force(now)}
    return {
        own.rule.peer.value: own.user_id or account
        for own in tagged_for(scope.request, live)
        if own.rule.peer.kind is PeerKind.GROUP and own.rule.traffic in selected
        if own.rule not in named and not scope.views.objects.owner_of(own.rule.peer.value)
    }.items()


async def _read_stranger(
    scope: ReadScope, group_id: str, account: str, own_account: str
) -> LiveGroup | Problem | None:
    """Read a peer through its own account, since no other is shown its tags."""
    views = scope.views
    try:
        if account == own_account:
            return await scope.find.group(group_id)
        for policy in views.objects.classes():
            ec2 = views.ec2(policy.region, policy.role)
            if ec2.region != scope.find.region:
                continue
            if account == (policy.role.account if policy.role else await ec2.account()):
                return await ec2.group(group_id)
    except AwsError as error:
        problem = error.problem()
        return problem._replace(message=f"its peer cannot be read. {problem.message}")
    return out_of_reach(group_id, account) if views.settings.classes else None


def _written_ids(resource: ResourceWithRules) -> Iterator[str]:
    peers = (entry.peer for entry in resource.declared.rules if isinstance(entry.peer, Peer))
    return (peer.value for peer in peers if peer.kind is PeerKind.GROUP and peer != SELF)


def _group_ids(
    resource: ResourceWithRules,
    live: Sequence[LiveRule],
    ids_by_name: Mapping[str, str],
    answers: Answers,
) -> set[str]:
    """Every group that a rule of the object refers to or would, but for the directory's members."""
    tagged = (answer for asked, answer in answers.items() if isinstance(asked, lookup.GroupTags))
    peers = [match.peer for answer in tagged if not isinstance(answer, Failure) for match in answer]
    peers += (rule.rule.peer for rule in live if rule.rule.peer.kind is PeerKind.GROUP)
    return {*(peer.value for peer in peers), *ids_by_name.values(), *_written_ids(resource)}


async def _together(questions: Mapping[K, Awaitable[T]]) -> dict[K, T]:
    """Ask all at once, so that the questions share calls."""
    answers = await asyncio.gather(*questions.values()) if questions else []
    return dict(zip(questions, answers, strict=True))


async def _found(questions: Mapping[str, Awaitable[T | None]]) -> dict[str, T]:
    return {key: answer for key, answer in (await _together(questions)).items() if answer}
