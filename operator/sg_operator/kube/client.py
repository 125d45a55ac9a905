"""Plain JSON requests to the API server. The typed APIs cost over 100 MiB to import."""

import json
import os
from collections.abc import AsyncIterator, Mapping
from http import HTTPStatus
from typing import Any

import aiohttp
import yaml
from kubernetes.aio import config
from kubernetes.aio.client import ApiClient, Configuration

Body = dict[str, Any]

JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
_TIMEOUT_SECONDS = 20
_PAGE_SIZE = 250


class KubeError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # None if there was no answer

    @classmethod
    def outdated(cls) -> "KubeError":
        return cls("the object has changed since it was read", HTTPStatus.CONFLICT)

    @property
    def not_found(self) -> bool:
        return self.status == HTTPStatus.NOT_FOUND

    @property
    def forbidden(self) -> bool:
        return self.status == HTTPStatus.FORBIDDEN

    @property
    def conflict(self) -> bool:
        return self.status == HTTPStatus.CONFLICT


async def load_configuration() -> Configuration:
    configuration = Configuration()
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
            config.load_incluster_config(client_configuration=configuration)
        else:
            await config.load_kube_config(client_configuration=configuration, persist_config=False)
    except (config.ConfigException, OSError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise KubeError(
            f"no Kubernetes API server is configured ({cause}): set KUBECONFIG or run in a pod"
        ) from error
    return configuration


class KubeClient:
    def __init__(self, configuration: Configuration) -> None:
        self._api = ApiClient(configuration)

    async def aclose(self) -> None:
        await self._api.close()

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        query: Mapping[str, object] | None = None,
    ) -> Body:
        _, url, headers, _, _ = await self._api.param_serialize(
            method,
            path,
            query_params=list((query or {}).items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            auth_settings=["BearerToken"],
        )
        try:
            response = await self._api.call_api(
                method, url, headers, body, _request_timeout=_TIMEOUT_SECONDS
            )
            data = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            host = self._api.configuration.host
            # Never the repr, which can hold the request's headers and so the token.
            cause = " ".join(f"{type(error).__name__} {error}".split())
            raise KubeError(f"cannot reach the Kubernetes API server {host}: {cause}") from error
        if response.status >= HTTPStatus.BAD_REQUEST:
            answer = " ".join(data.decode(errors="replace").split())
            raise KubeError(f"{method} {path} gave {response.status}: {answer}", response.status)
        reply: Body = json.loads(data)
        return reply

    async def serves(self, api_path: str, plural: str) -> bool:
        """Whether the API server knows a kind, which tells a missing CRD from a missing object."""
        try:
            discovery = await self.request("GET", api_path)
        except KubeError as error:
            if error.not_found:
                return False
            raise
        return any(each["name"] == plural for each in discovery["resources"])

    async def items(self, path: str) -> AsyncIterator[Body]:
        query: dict[str, object] = {"limit": _PAGE_SIZE}
        while True:
            page = await self.request("GET", path, query=query)
            for item in page["items"]:
                yield item
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]
