"""Tell an object that someone deleted from one that goes because its CRD was deleted.

Kubernetes marks a CRD as terminating before it deletes the first object, and discovery then lists
the kind without the verb `create`. Every client may read discovery, so this needs no right to CRDs.
"""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from sg_operator.ec2.coalescer import Coalescer
from sg_operator.ec2.journal import monotonic
from sg_operator.ec2.urgency import at_most_as_patient_as
from sg_operator.kube.client import KubeClient, KubeError
from sg_operator.kube.store import Store
from sg_operator.model.base.names import API_VERSION
from sg_operator.model.stored.kinds import GROUPS, Kind

# Each API server updates discovery from its own watch of CRDs, which can trail the deletions.
_DISCOVERY_LAG_SECONDS = 0.5
_REUSE_SECONDS = 5  # an answer serves this long, so that a thousand deletions share a few
_SHARING_SECONDS = 0.1


class _Discovery(NamedTuple):
    asked_at: float
    verbs: Mapping[str, list[str]]  # by plural


class CrdDeletions:
    def __init__(self, client: KubeClient, store: Store) -> None:
        self._client, self._store = client, store
        self._unexplained_at: float | None = None
        self._reads = Coalescer(self._read)
        self._latest = _Discovery(-float("inf"), {})

    async def is_under_way(self, kind: Kind, seen_at: float) -> bool:
        """Whether the kind's CRD is being deleted. Raises KubeError if that cannot be told.

        `seen_at` is when this process saw the object's deletion. Only a later answer counts.
        """
        if (verbs := await self._verbs_after(kind, seen_at)) is None:
            raise KubeError(
                f"the API server's discovery does not list {kind.plural}.{kind.group}, so nothing"
                " is deleted: check that the CRD is installed and established"
            )
        return "create" not in verbs

    def observer_has_gone(self) -> None:
        """An object that only observes its group has no finalizer, so it goes with no reconcile."""
        self._unexplained_at = monotonic()

    async def explain_gone_observers(self) -> None:
        """Find out whether they went with their CRD, before a selector drops their groups."""
        if (seen_at := self._unexplained_at) is not None:
            await self._verbs_after(GROUPS, seen_at)
            if self._unexplained_at == seen_at:
                self._unexplained_at = None

    async def _verbs_after(self, kind: Kind, seen_at: float) -> list[str] | None:
        """The store is told if the CRD is going or has gone."""
        not_before = seen_at + _DISCOVERY_LAG_SECONDS
        if (wait := not_before - monotonic()) > 0:
            await asyncio.sleep(wait)
        if self._latest.asked_at < max(not_before, monotonic() - _REUSE_SECONDS):
            with at_most_as_patient_as(_SHARING_SECONDS):
                await self._reads.get(None)
        verbs = self._latest.verbs.get(kind.plural)
        if "create" not in (verbs or ()):
            self._store.caches[kind.name].note_missing_crd()
        return verbs

    async def _read(self, _: list[None]) -> dict[None, None]:
        asked_at = monotonic()
        verbs = await self._client.verbs(f"/apis/{API_VERSION}")
        if asked_at >= self._latest.asked_at:  # answers can overtake each other
            self._latest = _Discovery(asked_at, verbs)
        return {}
