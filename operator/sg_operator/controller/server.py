"""/metrics, /healthz and /readyz."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.aiohttp import make_aiohttp_handler

from sg_operator.controller.health import Health


class Address(NamedTuple):
    host: str
    port: int


class ListenError(Exception):
    """The server cannot listen on its address. The message is one line, with the remedy."""


@asynccontextmanager
async def serving(
    address: Address, registry: CollectorRegistry, health: Health
) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        if faults := health.faults():
            return web.Response(
                text="\n".join([*faults, ""]), status=HTTPStatus.SERVICE_UNAVAILABLE
            )
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if health.ready:
            return web.Response(text="ok\n")
        return web.Response(text="starting\n", status=HTTPStatus.SERVICE_UNAVAILABLE)

    application = web.Application()
    application.router.add_get("/metrics", make_aiohttp_handler(registry))
    application.router.add_get("/healthz", healthz)
    application.router.add_get("/readyz", readyz)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address).start()
        except OSError as error:
            raise ListenError(f"cannot listen: {error}; choose another --listen") from error
        yield
    finally:
        await runner.cleanup()
