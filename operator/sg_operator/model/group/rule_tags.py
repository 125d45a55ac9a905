"""The tags that let a rule outlive its object's status: its end, and whom it is kept for."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from sg_operator.model.base.names import EXPIRY_TAG, KEPT_FOR_TAG
from sg_operator.model.group.snapshot import Claim, Snapshot
from sg_operator.model.live import LiveRule, expiry_tag_for

_MAX_VALUE_LENGTH = 256


class Retag(NamedTuple):
    live: LiveRule
    key: str
    value: str | None  # None removes the tag


def plan_retags(
    snapshot: Snapshot,
    staying: Iterable[LiveRule],
    claimed: Mapping[LiveRule, Claim],
    end_of: Callable[[LiveRule], datetime | None],
) -> list[Retag]:
    """Each rule has one writer, so that no two objects can undo each other's tags.

    That is the rule set that made it, or else the group's own object.
    """
    rule_set, cluster, retags = snapshot.request.rule_owner, snapshot.request.owner.cluster, []
    for live in staying:
        maker = live.owner if live.owner and live.owner.cluster == cluster else None
        claim = claimed.get(live)
        if maker != rule_set or (claim and claim.is_awaited):
            continue
        if live.managed and (value := expiry_tag_for(end_of(live))) != live.expiry_tag:
            retags.append(Retag(live, EXPIRY_TAG, value))
        # After a restore, only this tells the rule from drift until its rule set is back.
        user = str(claim.owner.key)[:_MAX_VALUE_LENGTH] if claim and claim.owner else None
        if not rule_set and user != live.kept_for:
            retags.append(Retag(live, KEPT_FOR_TAG, user))
    return retags
