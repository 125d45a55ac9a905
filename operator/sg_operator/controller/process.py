"""The operator's process: start its parts in order, supervise them, and stop them gracefully."""

import asyncio
import gc
import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from datetime import UTC, datetime

import boto3

from sg_operator.controller.controller import Controller
from sg_operator.controller.metrics import Metrics
from sg_operator.controller.server import Address, serving
from sg_operator.controller.watch import relist, watch_groups, watch_vpcs
from sg_operator.ec2.caller import MAX_CALLS_IN_FLIGHT, CallPolicy
from sg_operator.ec2.cloud import Cloud
from sg_operator.kube.client import KubeClient, KubeError, load_configuration
from sg_operator.kube.events import Events
from sg_operator.kube.objects import Objects
from sg_operator.kube.store import Store
from sg_operator.model.names import GROUP, PLURAL
from sg_operator.model.settings import Settings
from sg_operator.reconcile.context import Context

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 20  # inside a pod's default grace period
# A page of rules is tens of thousands of short-lived objects. At Python's default they reach the
# oldest generation, and each collection of that walks the whole store.
_ALLOCATIONS_PER_COLLECTION = 50_000


async def run_operator(settings: Settings, session: boto3.Session, listen: Address) -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_CALLS_IN_FLIGHT))
    stop, listed = asyncio.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)

    store = Store()
    metrics = Metrics(store)
    async with (
        aclosing(KubeClient(await load_configuration())) as client,
        serving(listen, metrics.registry, listed.is_set),
    ):
        objects = Objects(client, store)
        await _first_list(objects, settings.namespaces)
        cloud = Cloud(session, CallPolicy(metrics.called, settings.ec2_rate_share))
        context = Context(settings, client, store, cloud, lambda: datetime.now(UTC))
        controller = Controller(context, Events(client), metrics)
        log.info("started", extra={"cluster": settings.cluster_name, "region": cloud.ec2().region})
        listed.set()

        # If any part fails, the group ends the process, and Kubernetes starts a new one.
        async with asyncio.TaskGroup() as group:
            parts = (
                watch_groups(store, settings.namespaces),
                watch_vpcs(context.vpcs, settings.namespaces, controller.vpc_changed),
                relist(objects, settings.namespaces),
                controller.run(),
            )
            tasks = [group.create_task(part) for part in parts]
            await stop.wait()
            log.info("stopping")
            for task in tasks:
                task.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(controller.drain(), _DRAIN_SECONDS)


async def _first_list(objects: Objects, namespaces: tuple[str, ...]) -> None:
    """kopf neither says when it has listed, nor minds a missing CRD."""
    try:
        await objects.relist(namespaces)
    except KubeError as error:
        if error.not_found:
            raise KubeError(
                f"the CRD {PLURAL}.{GROUP} is not installed: install the chart, or apply crds/"
            ) from error
        raise
