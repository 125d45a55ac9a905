"""How a group, or a rule set's rules, pass to the object of the same name in another cluster.

The new cluster only writes tags: its own ownership tags, and one that names the cluster that it
took from. By that tag the old cluster, which needs no setting, knows to stop.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sg_operator.model.base.names import EC2_MAX_TAGS, TAKEN_FROM_TAG
from sg_operator.model.base.problem import Problem, Reason, inconclusive_problem, some_of
from sg_operator.model.group.request import Request
from sg_operator.model.group.tags import creator_tag, shows_creator
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.live_index import By, rules_having
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import Rule
from sg_operator.model.stored.status import Status

Tagged = LiveGroup | LiveRule
_RULES_SHOWN = 10
# Why a selector's rule stays. It gives a warning and leaves the object Ready, or a sync in waves
# would never get to the peer.
AWAITING_TAKEOVER = Problem(Reason.PROGRESSING, "its peer's object is in another cluster")

# The cluster that takes


def predecessor(request: Request, status: Status) -> Owner | None:
    """The object of the other cluster that this one may take from, once for each setting."""
    cluster = request.settings.take_over_from
    is_used_up = cluster == status.take_over_from or status.taken_over_by not in (None, cluster)
    return request.owner._replace(cluster=cluster) if cluster and not is_used_up else None


def tags_to_take(group: LiveGroup, previous: Owner, owner: Owner) -> dict[str, str]:
    """The tags that take a group over. The proof of who made it passes on, for its deletion."""
    tags = owner.tags | (creator_tag(owner) if shows_creator(group.tags, previous) else {})
    count = sum(not key.startswith("aws:") for key in {*group.tags, TAKEN_FROM_TAG})
    return tags | {TAKEN_FROM_TAG: previous.cluster} if count <= EC2_MAX_TAGS else tags


def with_rules_taken(
    request: Request, group: LiveGroup, rules: Sequence[LiveRule]
) -> tuple[Sequence[LiveRule], list[LiveRule]]:
    """A group's rules once a rule set has taken its namesake's, and those that it is to take.

    It takes none while the group is another cluster's, whose operator alone may change them. It
    also takes those that show later, since a read may have been stale.
    """
    cluster, owner = request.settings.take_over_from, request.rule_owner
    is_foreign = group.owner and group.owner.cluster != request.owner.cluster
    if not (cluster and owner) or is_foreign or request.resource.deleting:
        return rules, []
    theirs = rules_having(rules, By.OWNER, [owner._replace(cluster=cluster)])
    taken = {live: live._replace(owner=owner, taken_from=cluster) for live in theirs}
    return [taken.get(live, live) for live in rules] if taken else rules, theirs


def about_to_take(request: Request, status: Status, taken: Iterable[Tagged]) -> Status:
    """The status to store before tags are written that take a group or some rules."""
    now = request.now.replace(microsecond=0)
    is_back = any(was_taken_from_here(request, tagged) for tagged in taken)
    return status.but(taken_back_at=now, lost_at=None) if is_back else status


def with_setting_used(request: Request, status: Status, *, is_in_charge: bool) -> Status:
    """Record the setting once the object has its group or its rules, and forget an earlier one.

    An object that had them already uses the setting up too. So of two clusters that name each
    other, the one that has the groups does not take them back.
    """
    cluster = request.settings.take_over_from
    if not is_in_charge:
        return status if status.take_over_from == cluster else status.but(take_over_from=None)
    return status.but(take_over_from=cluster, taken_over_by=None, lost_at=None)


def namesakes_warning(request: Request, in_vpc: Iterable[LiveGroup]) -> SpecWarning | None:
    """The warning for a new group, if its VPC has that of a like object in another cluster."""
    owned = [
        (group.id, owner.cluster)
        for group in in_vpc
        if (owner := group.owner) and owner.key == request.owner.key and owner != request.owner
    ]
    if not owned:
        return None
    places = some_of(f"{group_id} in the cluster {cluster}" for group_id, cluster in owned)
    message = (
        f"an object of this namespace and name has {places}, in the same VPC. The new group is a"
        " second one, and is attached to nothing: to share one group, create the object with"
        f" --take-over-from {owned[0][1]} set"
    )
    return SpecWarning(Code.EXISTS_IN_ANOTHER_CLUSTER, "spec", message)


# Both clusters, until everything has moved


def is_with_other_cluster(request: Request, tagged: Tagged) -> bool:
    """Whether a group or a rule belongs to a cluster that this one takes from, or has lost to."""
    is_awaited = tagged.owner and tagged.owner.cluster == request.settings.take_over_from
    return bool(is_awaited) or was_taken_from_here(request, tagged)


def awaiting_warning(rules: Iterable[Rule]) -> SpecWarning:
    """The warning for rules that stay for an object which this cluster does not have."""
    message = (
        f"keeping {some_of(sorted(set(rules)), _RULES_SHOWN)}, whose peer or rule set is another"
        " cluster's: apply that object here too, or revoke the rule by hand"
    )
    return SpecWarning(Code.AWAITING_TAKEOVER, "spec", message)


# The cluster that is taken from


def was_taken_from_here(request: Request, tagged: Tagged) -> bool:
    cluster = request.owner.cluster
    return bool(tagged.owner and tagged.owner.cluster != cluster == tagged.taken_from)


def noting_loss(request: Request, status: Status, shown: Iterable[Tagged]) -> Status:
    """The status, with the cluster whose namesake of this object has taken any of these.

    Nothing counts just after the object took them back, since the read may be older than that.
    """
    taken = (tagged for tagged in shown if tagged.taken_from)
    owners = (tagged.owner for tagged in taken if was_taken_from_here(request, tagged))
    taker = next((owner for owner in owners if owner and owner.key == request.owner.key), None)
    if taker is None or _is_recent(request, status.taken_back_at):
        return status
    return noting_first_sight(request, status).but(taken_over_by=taker.cluster)


def noting_first_sight(request: Request, status: Status) -> Status:
    """The status, with the time at which another cluster's tags first showed."""
    if status.lost_at or _is_recent(request, status.taken_back_at):
        return status
    return status.but(lost_at=request.now.replace(microsecond=0), taken_back_at=None)


def stop_problem(request: Request, status: Status) -> Problem | None:
    """The problem of an object that has been taken over, unless it is told to take back.

    It goes by status alone, so that no stale read and no later change in EC2 starts it again.
    """
    if not (cluster := status.taken_over_by) or predecessor(request, status):
        return None
    what = f"its rules in {status.id}" if request.rule_owner else status.id or "its group"
    is_set = request.settings.take_over_from == cluster
    again = "remove --take-over-from, let the operator start, and then " if is_set else ""
    return Problem(
        Reason.OWNERSHIP_CONFLICT,
        f"The cluster {cluster} has taken over {what}, so this object has stopped, and deleting it"
        f" changes nothing in EC2. To go back, {again}set --take-over-from {cluster}.",
    )


def doubt_after_loss(request: Request, status: Status) -> Problem | None:
    """The problem while a read that shows this cluster's tags may be older than a takeover."""
    if not _is_recent(request, status.lost_at):
        return None
    return inconclusive_problem(
        f"Another cluster has just taken {status.id}, and EC2's reads may lag. Waiting for"
        " --consistency-window to pass."
    )._replace(reason=Reason.OWNERSHIP_CONFLICT)


def _is_recent(request: Request, time: datetime | None) -> bool:
    return time is not None and request.now - time < request.settings.consistency_window
