"""How kopf's watch connects to the API server."""

from typing import Any

import kopf
from aiohttp import ClientMiddlewareType

from sg_operator.kube.client import load_configuration


async def login(
    *middlewares: ClientMiddlewareType, memo: Any, **_: Any
) -> kopf.AiohttpSession | None:
    """Use the cluster and identity that the operator's own requests use."""
    # The session renews its own credentials, so kopf asks again only if fresh ones were refused.
    # Given another session, it would try again without a pause. Given none, it fails.
    if memo.get("logged_in"):
        return None
    connection = await load_configuration()
    memo["logged_in"] = True
    session = connection.session(*middlewares)
    return kopf.AiohttpSession(server=connection.host, aiohttp_session=session)
