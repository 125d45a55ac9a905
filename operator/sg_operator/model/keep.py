"""Which undeclared rules are spared."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from sg_operator.model.live import LiveRule
from sg_operator.model.rule import DEFAULT_EGRESS, Direction, Peer, PeerKind


@dataclass(frozen=True, slots=True)
class KeepRule:
    description: str | None = None  # a glob
    group_id: str | None = None
    direction: Direction | None = None

    def spares(self, live: LiveRule) -> bool:
        if live.managed or (live.rule in DEFAULT_EGRESS and not live.description):
            return False
        traffic, peer = live.rule
        # Brackets are common in descriptions, so they stand for themselves.
        glob = "*" if self.description is None else self.description.replace("[", "[[]")
        return (
            self.direction in (None, traffic.direction)
            and (self.group_id is None or peer == Peer(PeerKind.GROUP, self.group_id))
            and fnmatchcase(live.description, glob)
        )
