"""What stands in the way of deleting a group, and which of it the operator may remove."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.group.claims import withheld_consent
from sg_operator.model.group.deletion import Parties, dropper_of, is_obstacle
from sg_operator.model.live import Interface, LiveGroup
from sg_operator.model.rule import Peer, PeerKind
from sg_operator.model.stored.holder import RuleHolder
from sg_operator.reconcile.context import Context
from sg_operator.reconcile.rules.apply import rewrite_in_doubt
from sg_operator.reconcile.scope import Scope
from sg_operator.reconcile.vacating import Droppable

_MAX_NAMED = 20
_REFERRERS_PER_TURN = 10  # then others get the event loop: a whole lane may be doing the same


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
    store, peer = context.store, Peer(PeerKind.GROUP, group.id)
    ours = [e.id for e in referrers if store.owner_of(e.id) or store.rule_sets_on(e.id)]
    rules_in, was_read = await find.rules_to(peer, ours), set(ours)
    for index, referrer in enumerate(referrers, 1):
        if index % _REFERRERS_PER_TURN == 0:
            await asyncio.sleep(0)
        if referrer.id in was_read:
            # While its rules were read, the referrer or its rule set may have been deleted.
            if context.journals.of(referrer.id).absent or not (referring := rules_in(referrer.id)):
                continue
            objects = parties_in(context, referrer)
            incomplete = context.journals.of(referrer.id).is_incomplete
            statuses = (each.resource.status for each in objects.values())
            if incomplete and any(rewrite_in_doubt(context, each) for each in statuses):
                blockers.forms_in_doubt = True
            if dropper := dropper_of(objects, referrer, group, referring):
                keys = [each.resource.key for each in objects.values()]
                ec2 = Scope.of(context, dropper.resource).ec2
                blockers.droppable.append(Droppable(keys, ec2, referrer, referring))
                blockers.referrers.append(referrer)
                continue
        if is_obstacle(referrer, group):
            blockers.referrers.append(referrer)
            blockers.lasting.append(referrer)
    return blockers


def parties_in(context: Context, group: LiveGroup) -> Parties:
    owner = context.store.owner_of(group.id)
    if owner and group.owner != (context.settings.cluster_name, *owner.key[:2]):
        owner = None
    rule_sets = context.store.rule_sets_on(group.id)
    objects: list[RuleHolder] = [
        e for e in rule_sets if not withheld_consent(owner, e.key.namespace)
    ]
    objects += [owner] if owner else []
    requests = (Scope.of(context, each).request for each in objects)
    return {each.rule_owner: each for each in requests}
