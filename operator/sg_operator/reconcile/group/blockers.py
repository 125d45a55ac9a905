"""What stands in the way of deleting a group, and which of it the operator may remove."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sg_operator.ec2.cloud import Ec2
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import DeclaredRule, GroupName
from sg_operator.model.live import Interface, LiveGroup, LiveRule, Owner
from sg_operator.model.lookup import GroupTags
from sg_operator.model.rule import Peer, PeerKind
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.rules.apply import rewrite_in_doubt
from sg_operator.reconcile.scope import Scope

_MAX_NAMED = 20


class Droppable(NamedTuple):
    """Rules of ours in another group, which match no traffic once the peer is empty."""

    keys: list[Key]  # the objects that have rules in that group
    ec2: Ec2  # the referrer's own: the peer's role may have no right to it
    group_id: str
    rules: list[LiveRule]


@dataclass(slots=True)
class Blockers:
    interfaces: Sequence[Interface]
    referrers: list[LiveGroup] = field(default_factory=list)  # each group that refers to it
    lasting: list[LiveGroup] = field(default_factory=list)  # those that must be waited for
    droppable: list[Droppable] = field(default_factory=list)
    forms_in_doubt: bool = False  # a droppable rule may by now have another peer

    def problem(self, group: LiveGroup) -> Problem | None:
        if not (self.interfaces or self.lasting):
            message = "Waiting for EC2's reads to show a modified rule in a referring group."
            return Problem(Reason.PROGRESSING, message) if self.forms_in_doubt else None
        sentences = [f"{group.id} cannot be deleted yet, and its rules stay enforced."]
        if self.interfaces:
            used_by = some_of(sorted(self.interfaces), _MAX_NAMED)
            sentences.append(f"It is used by {used_by}: detach it or delete them.")
        if referrers := self.referrers if self.interfaces else self.lasting:
            names = some_of(sorted(f'{each.id} ("{each.name}")' for each in referrers), _MAX_NAMED)
            remedy = "remove those rules" if self.lasting else "those rules go by themselves"
            sentences.append(f"Rules in {names} refer to it: {remedy}.")
        return Problem(Reason.DELETION_BLOCKED, " ".join(sentences))


async def find_blockers(scope: Scope, group: LiveGroup) -> Blockers:
    find, context = scope.find, scope.context
    blockers = Blockers(await find.interfaces_using(group.id))
    referrers = [each for each in await find.groups_referring_to(group.id) if each.id != group.id]
    parties = {each.id: found for each in referrers if (found := _objects_on(scope, each))}
    rules = dict(zip(parties, await asyncio.gather(*map(find.rules, parties)), strict=True))
    peer = Peer(PeerKind.GROUP, group.id)
    for referrer in referrers:
        if objects := parties.get(referrer.id):
            if not (referring := [each for each in rules[referrer.id] if each.rule.peer == peer]):
                continue
            incomplete = context.journals.of(referrer.id).is_incomplete
            if incomplete and any(rewrite_in_doubt(context, e.status) for e in objects.values()):
                blockers.forms_in_doubt = True
            makers = [objects.get(each.owner) or objects.get(None) for each in referring]
            insisting = (
                _insists(scope, each, referrer, group, referring) for each in objects.values()
            )
            if (maker := makers[0]) and all(makers) and not any(insisting):
                keys, ec2 = [each.key for each in objects.values()], Scope.of(context, maker).ec2
                blockers.droppable.append(Droppable(keys, ec2, referrer.id, referring))
                blockers.referrers.append(referrer)
                continue
        # A rule in another VPC or account does not stop the delete: EC2 leaves it behind, stale.
        if (referrer.vpc_id, referrer.account) == (group.vpc_id, group.account):
            blockers.referrers.append(referrer)
            blockers.lasting.append(referrer)
    return blockers


def is_retained(settings: Settings, resource: RuleHolder, group: LiveGroup) -> bool:
    """EC2 never deletes a VPC's default group."""
    status = resource.status
    adopted = status.adoption is not None or bool(status.intent and status.intent.group_id)
    is_default = group.name == "default" and resource.key.kind == KIND
    return is_default or resource.handling.retains(settings, adopted)


def _objects_on(scope: Scope, group: LiveGroup) -> dict[Owner | None, RuleHolder]:
    """The objects that have rules in a group, by the owner that those rules' tags name."""
    settings, store = scope.context.settings, scope.context.store
    objects: dict[Owner | None, RuleHolder] = {
        Owner(settings.cluster_name, *each.key[:2]): each for each in store.rule_sets_on(group.id)
    }
    resource = store.owner_of(group.id)
    if resource and group.owner == (settings.cluster_name, *resource.key[:2]):
        objects[None] = resource
    return objects


def _insists(
    scope: Scope,
    resource: RuleHolder,
    referrer: LiveGroup,
    peer: LiveGroup,
    rules: Sequence[LiveRule],
) -> bool:
    """Whether an object needs these rules in a way that does not end with the peer's object."""
    settings = scope.context.settings
    retained = resource.deleting and is_retained(settings, resource, referrer)
    if retained or resource.handling.only_observes(settings):
        listed = {each.id for each in resource.status.rules or ()}
        return resource.key.kind == KIND or any(e.id in listed or e.owner for e in rules)
    if resource.deleting:
        return False
    if resource.errors:
        return True
    keep = (e for entry in resource.declared.keep for e in entry.for_peers({peer.id: peer.name}))
    if any(entry.spares(rule) for entry in keep for rule in rules):
        return True
    return any(_names(each, referrer, peer) for each in resource.declared.rules)


def _names(declared: DeclaredRule, referrer: LiveGroup, peer: LiveGroup) -> bool:
    is_near = (referrer.vpc_id, declared.user_id or referrer.account) == (peer.vpc_id, peer.account)
    match declared.peer:
        case GroupName(name):
            return is_near and name.lower() == peer.name.lower()
        case GroupTags() as wanted:
            return is_near and wanted.matches(peer.tags)
    return declared.peer == Peer(PeerKind.GROUP, peer.id)
