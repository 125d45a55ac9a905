"""A Lease, changed only by compare-and-swap.

The client library's electors can give two leaders under a partition, and kopf's peering can run
one object on two replicas.
"""

import time
from datetime import UTC, datetime

from sg_operator.kube.client import Body, KubeClient, KubeError

DURATION_SECONDS = 15


class Lease:
    def __init__(self, client: KubeClient, namespace: str, name: str, identity: str) -> None:
        self._client = client
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._path = f"{self._collection}/{name}"
        self._name = name
        self._identity = identity
        self._seen: tuple[Body | None, float] | None = None  # a spec, and since when

    async def try_to_hold(self) -> bool:
        """Take or renew it. False means that another process has it."""
        try:
            lease = await self._client.get(self._path)
            if not self._is_free(lease):
                return False
            if lease is None:
                body = {"metadata": {"name": self._name}, "spec": self._held({})}
                written = await self._client.request("POST", self._collection, body)
            else:
                body = lease | {"spec": self._held(lease.get("spec", {}))}
                written = await self._client.request("PUT", self._path, body)
        except KubeError as error:
            if error.conflict:
                return False
            raise
        self._seen = written["spec"], time.monotonic()
        return True

    async def release(self) -> None:
        while lease := await self._client.get(self._path):
            if lease["spec"].get("holderIdentity") != self._identity:
                return
            lease["spec"]["holderIdentity"] = ""
            try:
                await self._client.request("PUT", self._path, lease)
            except KubeError as error:
                if not error.conflict:  # as when a renewal that was abandoned lands late
                    raise

    def _is_free(self, lease: Body | None) -> bool:
        """Expiry is timed on this machine's clock alone, so that skew between nodes is harmless."""
        now = time.monotonic()
        # A Lease that someone deleted still binds: its holder may not have noticed yet.
        spec = lease.get("spec", {}) if lease else (self._seen[0] if self._seen else None)
        if self._seen is None or self._seen[0] != spec:
            self._seen = spec, now
        if not spec or spec.get("holderIdentity") in (None, "", self._identity):
            return True
        return bool(now > self._seen[1] + spec.get("leaseDurationSeconds", DURATION_SECONDS))

    def _held(self, spec: Body) -> Body:
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        if spec.get("holderIdentity") != self._identity:
            spec = {
                "holderIdentity": self._identity,
                "acquireTime": now,
                "leaseTransitions": spec.get("leaseTransitions", -1) + 1,
            }
        return spec | {"renewTime": now, "leaseDurationSeconds": DURATION_SECONDS}
