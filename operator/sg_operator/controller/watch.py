"""Keep the store current. kopf only watches: its change handlers cannot keep the promises."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import kopf

from sg_operator.controller.health import Health
from sg_operator.kube.cache import Cache
from sg_operator.kube.classes import Classes
from sg_operator.kube.client import KubeClient, KubeError
from sg_operator.kube.login import login
from sg_operator.kube.objects import Objects
from sg_operator.kube.store import Store
from sg_operator.kube.vpcs import Vpcs
from sg_operator.model.key import Key
from sg_operator.model.names import ACK_GROUP, ACK_VERSION, CLASS_PLURAL, GROUP, PLURAL, VERSION
from sg_operator.model.settings import Settings

log = logging.getLogger(__name__)

_RELIST_SECONDS = 300
_RESTART_SECONDS = 2


Kind = tuple[str, str, str]
Seen = Callable[[kopf.RawEvent], None]


async def list_all(client: KubeClient, store: Store, settings: Settings) -> bool:
    """Return whether any SecurityGroup changed."""
    if settings.classes:
        await Classes(client, store).relist()
    return await Objects(client, store).relist(settings.namespaces)


async def watch_store(store: Store, settings: Settings, health: Health) -> None:
    def into(cache: Cache[Any]) -> Seen:
        def seen(event: kopf.RawEvent) -> None:
            if cache is store:
                health.watch_delivered()
            body = event["object"]
            if event["type"] == "DELETED":
                cache.remove(Key.of(body), body["metadata"]["uid"])
            else:
                cache.put(body)

        return seen

    kinds = {(GROUP, VERSION, PLURAL): into(store)}
    if settings.classes:
        kinds[GROUP, VERSION, CLASS_PLURAL] = into(store.classes)
        kinds["", "v1", "namespaces"] = into(store.namespaces)
    while True:
        await _watch(kinds, settings.namespaces)


async def watch_vpcs(vpcs: Vpcs, namespaces: Sequence[str], changed: Callable[[Key], None]) -> None:
    """kopf looks for a kind only when it starts, and this CRD may come and go."""

    def seen(event: kopf.RawEvent) -> None:
        changed(Key.of(event["object"]))

    while True:
        await vpcs.until_served()
        await _watch({(ACK_GROUP, ACK_VERSION, "vpcs"): seen}, namespaces)


async def relist(client: KubeClient, store: Store, settings: Settings, health: Health) -> None:
    """A deletion during a gap in the watch is never delivered, so list now and then."""
    while True:
        await asyncio.sleep(_RELIST_SECONDS)
        try:
            watch_events = health.watch_events
            if await list_all(client, store, settings):
                health.list_found_news(watch_events)
        except KubeError as error:
            log.warning("list failed: %s", error)


async def _watch(kinds: Mapping[Kind, Seen], namespaces: Sequence[str]) -> None:
    """Run kopf until it fails, in a thread: on its way out it cancels every task on its loop."""
    loop, stop, registry = asyncio.get_running_loop(), threading.Event(), kopf.OperatorRegistry()

    async def hand_over(event: kopf.RawEvent, param: Any = None, **_: Any) -> None:
        loop.call_soon_threadsafe(param, event)

    kopf.on.login(registry=registry)(login)
    for kind, seen in kinds.items():
        kopf.on.event(*kind, registry=registry, param=seen)(hand_over)

    async def run() -> None:
        try:
            await kopf.operator(
                registry=registry,
                settings=_settings(),
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
                stop_flag=stop,
            )
        finally:
            stop.set()  # a thread of kopf's waits for this, and its loop cannot close until then

    try:
        await asyncio.to_thread(lambda: asyncio.run(run()))
    except Exception as error:
        log.warning("the watch failed, and starts again: %s", error)
    finally:
        stop.set()
    await asyncio.sleep(_RESTART_SECONDS)


class _EndlessBackoffs:
    """With a finite list, kopf stops watching when the API server is away for long."""

    def __iter__(self) -> Iterator[float]:
        yield from (0.5, 1, 2)
        while True:
            yield 3


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.process.ultimate_exiting_timeout = None  # or kopf's end would kill the process
    settings.scanning.disabled = True  # it needs to list CRDs and namespaces
    settings.networking.error_backoffs = _EndlessBackoffs()
    settings.networking.connect_timeout = 10
    # Without these, a connection that died silently would leave the operator blind.
    settings.watching.server_timeout = 240
    settings.watching.client_timeout = 270
    settings.watching.chunk_size = 250
    settings.watching.reconnect_backoff = 0.5
    return settings
