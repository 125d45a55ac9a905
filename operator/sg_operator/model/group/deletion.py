"""What the deletion of a SecurityGroup does, and which rules that refer to it give way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, Reason, some_of
from sg_operator.model.declared import DeclaredRule, GroupName
from sg_operator.model.group.request import Request
from sg_operator.model.live import Interface, LiveGroup, LiveRule, Owner
from sg_operator.model.lookup import GroupTags
from sg_operator.model.rule import Peer, PeerKind
from sg_operator.model.stored.history import History
from sg_operator.model.stored.with_rules import ResourceWithRules

# The objects that have rules in a group, by the owner that those rules' tags name.
Parties = Mapping[Owner | None, Request]
_MAX_NAMED = 20


class Droppable(NamedTuple):
    """Rules of ours in another group, which match no traffic once their peer is empty."""

    keys: list[Key]  # the objects that have rules in that group
    dropper: (
        ResourceWithRules  # the one whose role removes them, since the peer's may have no right to
    )
    referrer: LiveGroup
    rules: list[LiveRule]


@dataclass(slots=True)
class DeletionPlan:
    """The operator carries it out, and `plan --base` prints it."""

    group: LiveGroup
    retains: bool = False  # the group only loses its ownership tags
    interfaces: Sequence[Interface] = ()  # that use the group
    lasting: list[LiveGroup] = field(default_factory=list)  # referrers that must be waited for
    droppable: list[Droppable] = field(default_factory=list)
    forms_in_doubt: bool = False  # a droppable rule may by now have another peer

    @property
    def referrers(self) -> list[LiveGroup]:
        return [*self.lasting, *(part.referrer for part in self.droppable)]

    def problem(self) -> Problem | None:
        """Why the group cannot be deleted yet, if it cannot."""
        if not (self.interfaces or self.lasting):
            message = "Waiting for EC2's reads to show a modified rule in a referring group."
            return Problem(Reason.PROGRESSING, message) if self.forms_in_doubt else None
        sentences = [f"{self.group.id} cannot be deleted yet, and its rules stay enforced."]
        if self.interfaces:
            used_by = some_of(sorted(self.interfaces), _MAX_NAMED)
            sentences.append(f"It is used by {used_by}: detach it or delete them.")
        if referrers := self.referrers if self.interfaces else self.lasting:
            names = some_of(
                sorted(f'{group.id} ("{group.name}")' for group in referrers), _MAX_NAMED
            )
            remedy = "remove those rules" if self.lasting else "those rules go by themselves"
            sentences.append(f"Rules in {names} refer to it: {remedy}.")
        return Problem(Reason.DELETION_BLOCKED, " ".join(sentences))


def dropper_of(
    parties: Parties, referrer: LiveGroup, peer: LiveGroup, rules: Sequence[LiveRule]
) -> Request | None:
    """The object that may drop a group's rules to a peer that is going. None if they stay."""
    makers = [parties.get(each.owner) or parties.get(None) for each in rules]
    needs = (_still_needs(each, referrer, peer, rules) for each in parties.values())
    return makers[0] if all(makers) and not any(needs) else None


def is_obstacle(referrer: LiveGroup, peer: LiveGroup) -> bool:
    """A rule in another VPC or account does not stop the delete: EC2 leaves it behind, stale."""
    return (referrer.vpc_id, referrer.account) == (peer.vpc_id, peer.account)


def deletion_weight(rules: Sequence[LiveRule]) -> int:
    """What the deletion of a group counts as, against the brake's budget."""
    return max(1, len(rules))


def _still_needs(
    request: Request, referrer: LiveGroup, peer: LiveGroup, rules: Sequence[LiveRule]
) -> bool:
    """Whether an object needs these rules in a way that does not end with the peer's object."""
    resource = request.resource
    leaves_them = resource.handling.protected or request.retains(referrer)
    is_idle = request.only_observes or (leaves_them if resource.deleting else resource.errors)
    if is_idle:
        its, owner = History(resource.status).forms_by_id, request.rule_owner
        return not owner or any(each.id in its or each.owner == owner for each in rules)
    if resource.deleting:
        return False
    keep = (e for entry in resource.declared.keep for e in entry.for_peers({peer.id: peer.name}))
    if any(entry.spares(rule) for entry in keep for rule in rules):
        return True
    in_force = (entry for entry in resource.declared.rules if entry.is_in_force(request.now))
    return any(_names(entry, referrer, peer) for entry in in_force)


def _names(declared: DeclaredRule, referrer: LiveGroup, peer: LiveGroup) -> bool:
    is_near = (referrer.vpc_id, declared.user_id or referrer.account) == (peer.vpc_id, peer.account)
    match declared.peer:
        case GroupName(name):
            return is_near and name.lower() == peer.name.lower()
        case GroupTags() as wanted:
            return is_near and wanted.matches(peer.tags)
    return declared.peer == Peer(PeerKind.GROUP, peer.id)
