"""Kubernetes events, as `kubectl describe` shows them."""

import logging
from datetime import UTC, datetime
from textwrap import shorten
from typing import NamedTuple

from sg_operator.kube.client import KubeClient, KubeError
from sg_operator.model.names import API_VERSION, KIND
from sg_operator.model.resource import Resource

log = logging.getLogger(__name__)

_MAX_MESSAGE_LENGTH = 1024


class Event(NamedTuple):
    reason: str
    message: str
    warning: bool = False


class Events:
    def __init__(self, client: KubeClient) -> None:
        self._client = client

    async def post(self, resource: Resource, event: Event) -> None:
        """Events are a courtesy, so a failure is only logged."""
        namespace, name = resource.key
        now = datetime.now(UTC).isoformat(timespec="seconds")
        body = {
            "metadata": {"generateName": f"{name[:50].rstrip('.-')}-"},
            "involvedObject": {
                "apiVersion": API_VERSION,
                "kind": KIND,
                "namespace": namespace,
                "name": name,
                "uid": resource.uid,
            },
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": shorten(event.message, _MAX_MESSAGE_LENGTH, placeholder=" [cut]"),
            "source": {"component": "sg-operator"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._client.request("POST", f"/api/v1/namespaces/{namespace}/events", body)
        except KubeError as error:
            log.debug("event not posted: %s", error, extra={"object": str(resource.key)})
