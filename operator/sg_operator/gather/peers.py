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
from sg_operator.model.live_index import By, rules_having
from sg_operator.model.lookup import Answer, Answers, Failure, Lookup
from sg_operator.model.rule import SELF, Peer, PeerKind
from sg_operator.model.stored.with_rules import GroupResource, ResourceWithRules

K = TypeVar("K")
T = TypeVar("T")


async def read_peers(
    scope: ReadScope,
    choice: Choice,
    account: str,
    live: Sequence[LiveRule],
    earlier: Peers | None = None,  # from this reconcile, whose lookups still stand
) -> Peers:
    """Read all that the planner needs to turn an object's peers into addresses and IDs.

    That is the answers to its lookups, the objects that it references or selects, and facts about
    the groups that its `live` rules refer to. `account` is the account of the object's group.
    """
    views, resource = scope.views, scope.request.resource
    if earlier:
        answers, ids_by_name = earlier.answers, earlier.directory.ids_by_name
    else:
        answers = await _read_answers(scope, choice, account, live)
        ids_by_name = await _look_up_names(scope, choice, account)
    missing = await _missing_ids(scope, live) if scope.is_preview else frozenset[str]()
    names, problems = await _read_peer_names(scope, live, account)
    await views.give_way()

    # With no wait between these two, each peer is either a member or read from EC2.
    directory = read_directory(views.objects, views.freshness, resource, ids_by_name)
    without_object = _selectable_peers_without_object(scope, live, account)
    groups = await _await_found(
        {
            group_id: _read_peer_group(scope, group_id, peer_account, account)
            for group_id, peer_account in without_object
        }
    )
    # Such a group's tags may name an object after all, whose status did not record the group.
    owners = (group.owner for group in groups.values() if isinstance(group, LiveGroup))
    objects = (views.objects.group(owner.key) for owner in owners if owner)
    if late_members := _as_members(views.objects, views.freshness, filter(None, objects)):
        directory = replace(
            directory, members=dict(sorted({**directory.members, **late_members}.items()))
        )

    peer_ids = _peer_group_ids(resource, live, ids_by_name, answers)
    return Peers(
        directory,
        groups,
        missing,
        frozenset(filter(views.freshness.is_empty, peer_ids)),
        answers,
        names,
        problems,
        lost_crd=views.objects.awaits_restore(KIND),
        owners={
            group_id: owner.key
            for group_id in peer_ids
            if (owner := views.objects.owner_of(group_id))
        },
    )


def read_directory(
    objects: ObjectView,
    freshness: Freshness,
    referrer: ResourceWithRules,
    ids_by_name: Mapping[str, str],
) -> Directory:
    """Collect the SecurityGroups that an object's references name and its selectors match.

    The directory also lists the namespaces that cannot be seen, where a missing object proves
    nothing.
    """
    found: list[GroupResource] = []
    unseen_namespaces: set[str] = set()
    for peer in referrer.declared.references:
        namespace = peer.namespace or referrer.key.namespace
        if peer.namespace and not objects.sees_groups_in(namespace):
            unseen_namespaces.add(namespace)
        elif isinstance(peer, Selector):
            found += objects.selected(peer, namespace)
        else:
            found += filter(None, [objects.group(peer.key(referrer.key))])
    members = dict(sorted(_as_members(objects, freshness, found).items()))
    return Directory(members, ids_by_name, frozenset(unseen_namespaces))


def failure_from(error: AwsError) -> Failure:
    """Turn an AWS error into the answer of a lookup that could not be read."""
    return Failure(error.problem().message.rstrip("."), is_unread=True)


def _as_members(
    objects: ObjectView, freshness: Freshness, resources: Iterable[GroupResource]
) -> dict[Key, Member]:
    """Describe SecurityGroups as members of a Directory, for references to resolve to.

    A member has no group ID if its group is yet to be made, has gone or is about to go, so that no
    rule is added for it.
    """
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
            is_pending=is_empty and resource.is_pending,
            adopts=adoption.group_id if adoption else None,
            is_seen=objects.sees(resource.key),
        )
    return members


async def _read_answers(
    scope: ReadScope, choice: Choice, account: str, live: Sequence[LiveRule]
) -> Answers:
    """Answer every lookup that the object's plan needs, concurrently."""
    lookups = {*scope.request.declared.lookups, *lists_to_look_up(scope.request, choice, live)}
    return await _await_all(
        {asked: _answer_lookup(scope, asked, choice.vpc_id, account) for asked in lookups}
    )


async def _answer_lookup(scope: ReadScope, asked: Lookup, vpc_id: str, account: str) -> Answer:
    """Resolve one lookup: an AddressSet, a VPC's blocks, a prefix list's name or groups' tags.

    An AWS error becomes a Failure, so that the object's other rules can still be planned.
    """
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
        return failure_from(error)


async def _look_up_names(scope: ReadScope, choice: Choice, own_account: str) -> dict[str, str]:
    """Find the IDs of the groups that entries give by name, keyed as a Directory expects.

    The object's own group needs no lookup, and a name that EC2 does not have is left out.
    """
    wanted = {}
    for entry in scope.request.declared.rules:
        if isinstance(entry.peer, GroupName):
            account = entry.user_id if entry.user_id != own_account else None
            wanted[qualified_name(entry.peer.name.lower(), account)] = entry.peer.name, account
    wanted.pop(choice.name.lower(), None)
    groups = await _await_found(
        {
            qualified: scope.find.group_named(name, choice.vpc_id, peer_account)
            for qualified, (name, peer_account) in wanted.items()
        }
    )
    return {name: group.id for name, group in groups.items()}


async def _missing_ids(scope: ReadScope, live: Sequence[LiveRule]) -> frozenset[str]:
    """Find the groups and prefix lists that entries give by ID, and that EC2 does not have.

    Only a preview needs this, since it makes no write that EC2 could refuse.
    """

    async def exists(peer: Peer) -> bool:
        """Whether EC2 has the peer. A prefix list that may not be read is taken to exist."""
        if peer.kind is PeerKind.GROUP:
            return await scope.find.visible(peer.value) is not None
        try:
            return await scope.find.prefix_list(peer.value) is not None
        except AwsError as error:
            if error.fault is not Fault.DENIED:
                raise
            return True  # to enforce a rule to the list needs no permission to read it

    unproven = sorted(unproven_ids(scope.request.declared, live))
    answers = await _await_all({peer.value: exists(peer) for peer in unproven})
    return frozenset(peer_id for peer_id, is_there in answers.items() if not is_there)


async def _read_peer_names(
    scope: ReadScope, live: Sequence[LiveRule], account: str
) -> tuple[Mapping[str, str | None], list[Problem]]:
    """Read the names of the live rules' peer groups, by ID, where keepRules matches by name.

    If the read fails, every name is None, so that those rules stay, and a problem says why.
    """
    group_ids = peers_to_name(scope.request.declared, live)
    try:
        shown = await _await_found(
            {group_id: scope.find.visible(group_id) for group_id in group_ids}
        )
    except AwsError as error:
        summary = "Cannot read the peers' names for keepRules, so their rules stay"
        problem = Problem(Reason.REFERENCE_NOT_FOUND, f"{summary}: {failure_from(error).cause}.")
        return dict.fromkeys(group_ids), [problem]
    return peer_names(group_ids, shown, account), []


def _selectable_peers_without_object(
    scope: ReadScope, live: Sequence[LiveRule], account: str
) -> Iterable[tuple[str, str]]:
    """The ID and account of each peer that a selector may have matched, and that has no object.

    These are the peers of the object's live rules that allow the same traffic as a selector's
    entry. The planner needs such a group's tags to decide whether its rule stays.
    """
    entries = scope.request.declared.rules
    if not (
        selector_traffic := {entry.traffic for entry in entries if isinstance(entry.peer, Selector)}
    ):
        return ()
    now = scope.views.now()
    declared_rules = {(entry.traffic, entry.peer) for entry in entries if entry.is_in_force(now)}
    return {
        live_rule.rule.peer.value: live_rule.user_id or account
        for live_rule in tagged_for(scope.request, live)
        if live_rule.rule.peer.kind is PeerKind.GROUP and live_rule.rule.traffic in selector_traffic
        if live_rule.rule not in declared_rules
        and not scope.views.objects.owner_of(live_rule.rule.peer.value)
    }.items()


async def _read_peer_group(
    scope: ReadScope, group_id: str, account: str, own_account: str
) -> LiveGroup | Problem | None:
    """Read a peer group through its own account, since no other account is shown its tags.

    Another account is reached through a class for it in this region. Returns a Problem if the read
    fails, or if classes are on and none reaches the account. Otherwise None means that no group was
    found.
    """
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


def _group_ids_in_spec(resource: ResourceWithRules) -> Iterator[str]:
    peers = (entry.peer for entry in resource.declared.rules if isinstance(entry.peer, Peer))
    return (peer.value for peer in peers if peer.kind is PeerKind.GROUP and peer != SELF)


def _peer_group_ids(
    resource: ResourceWithRules,
    live: Sequence[LiveRule],
    ids_by_name: Mapping[str, str],
    answers: Answers,
) -> set[str]:
    """The ID of every group that the object's rules refer to or would, directory members aside.

    They come from lookups by tags and by name, from the live rules, and from IDs in the spec.
    """
    tagged = (answer for asked, answer in answers.items() if isinstance(asked, lookup.GroupTags))
    peers = [match.peer for answer in tagged if not isinstance(answer, Failure) for match in answer]
    peers += (rule.rule.peer for rule in rules_having(live, By.PEER_KIND, [PeerKind.GROUP]))
    return {*(peer.value for peer in peers), *ids_by_name.values(), *_group_ids_in_spec(resource)}


async def _await_all(reads: Mapping[K, Awaitable[T]]) -> dict[K, T]:
    """Await a mapping's values concurrently, so that the reads can share calls to EC2."""
    answers = await asyncio.gather(*reads.values()) if reads else []
    return dict(zip(reads, answers, strict=True))


async def _await_found(reads: Mapping[str, Awaitable[T | None]]) -> dict[str, T]:
    """Await a mapping's values concurrently, and leave out those that found nothing."""
    return {key: answer for key, answer in (await _await_all(reads)).items() if answer}
