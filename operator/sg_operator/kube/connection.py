"""Where the API server is and who we are to it, as kubectl decides. Every request goes this way."""

import asyncio
import os
import ssl
import time
from base64 import b64encode
from contextlib import suppress
from functools import cache, cached_property
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import aiohttp
import yaml
from kubernetes.aio.client import Configuration
from kubernetes.aio.config import ConfigException, load_incluster_config
from kubernetes.aio.config.kube_config import ConfigNode, KubeConfigLoader
from yarl import URL

from sg_operator.kube.nesting import cut_deep_nesting
from sg_operator.kube.proxy import proxy_from_environment

_REREAD_SECONDS = 60  # a kubelet replaces a token at least two minutes before it expires
_EXPIRY_MARGIN_SECONDS = 10


class Connection:
    """The API server's address and our credentials for it, for use on one event loop."""

    def __init__(self, kubeconfig: ConfigNode | None) -> None:
        """Without a kubeconfig, it is the pod's own cluster and service account."""
        self._kubeconfig = kubeconfig
        self._settings = Configuration()
        self._renewing = asyncio.Lock()
        self._renew_at = 0.0
        self._renewals = 0

    @classmethod
    async def load(cls) -> Self:
        paths = os.environ.get("KUBECONFIG")
        in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and not paths
        connection = cls(None if in_pod else _merged(paths or str(Path.home() / ".kube/config")))
        await connection._load_settings()
        _ = connection._tls  # so that an unreadable CA is an error now
        if connection.proxy and not _is_http_url(connection.proxy):
            raise ConfigException("proxy-url or HTTPS_PROXY is not an http:// or https:// URL")
        return connection

    @property
    def host(self) -> str:
        return self._settings.host

    @cached_property
    def proxy(self) -> str | None:
        if self._kubeconfig is None:
            return None  # a pod's HTTPS_PROXY is its way to AWS
        return self._settings.proxy or proxy_from_environment(self.host)

    def session(
        self, *middlewares: aiohttp.ClientMiddlewareType, max_connections: int = 0
    ) -> aiohttp.ClientSession:
        """A session that keeps its credentials fresh. The caller closes it."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=max_connections),
            # The API server names the field manager after this.
            headers={"User-Agent": f"sg-operator/{version('sg-operator')}"},
            middlewares=[
                *middlewares,
                cut_deep_nesting,
                _hide_headers,
                self._route,
                self._authenticate,
            ],
        )

    async def _route(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._settings.tls_server_name
        if self.proxy:
            # aiohttp's errors quote the proxy's URL, so its password travels apart.
            url = URL(self.proxy)
            login = b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
            headers = {"Authorization": f"Basic {login}"} if url.user else None
            request.update_proxy(url.with_user(None), None, headers)
        return await send(request)

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if request.url.origin() != URL(self.host).origin():
            return await send(request)  # a redirect to another server gets no token
        if time.monotonic() >= self._renew_at:
            with suppress(aiohttp.ClientConnectionError):  # the old ones may still be accepted
                await self._renew(self._renewals)
        renewals = self._renewals
        response = await send(self._with_token(request))
        if response.status != HTTPStatus.UNAUTHORIZED:
            return response
        response.close()
        await self._renew(renewals)
        request.headers["Connection"] = "close"  # an open connection keeps its client certificate
        return await send(self._with_token(request))

    def _with_token(self, request: aiohttp.ClientRequest) -> aiohttp.ClientRequest:
        if token := self._settings.api_key.get("BearerToken"):
            request.headers["Authorization"] = token.strip()
        return request

    async def _renew(self, renewals_seen: int) -> None:
        """Renew the credentials. Requests that find the same ones stale share one renewal."""
        async with self._renewing:
            if self._renewals == renewals_seen:
                try:
                    await self._load_settings()
                except (ConfigException, OSError) as error:
                    message = f"cannot renew the credentials: {error}"
                    raise aiohttp.ClientConnectionError(message) from error
                self._renewals += 1

    async def _load_settings(self) -> None:
        lifetime: float = _REREAD_SECONDS
        if self._kubeconfig is None:
            load_incluster_config(self._settings, try_refresh_token=False)
        else:
            loader = KubeConfigLoader(self._kubeconfig, config_base_path=None)
            await loader.load_and_set(self._settings)
            if expiry := getattr(loader, "exec_plugin_expiry", None):
                lifetime = expiry.timestamp() - time.time() - _EXPIRY_MARGIN_SECONDS
        self._renew_at = time.monotonic() + max(lifetime, 1)
        if self._settings.cert_file:
            self._tls.load_cert_chain(self._settings.cert_file, self._settings.key_file)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self._settings.ssl_ca_cert)
        # Python 3.13 demands key identifiers, which the CAs of older clusters lack, EKS's too.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the CA need not be a root
        if not self._settings.verify_ssl:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


async def _hide_headers(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Keep the token and the proxy's password out of an error's repr, which asyncio logs."""
    try:
        return await send(request)
    except aiohttp.ClientResponseError as error:
        raise aiohttp.ClientConnectionError(describe(error)) from None


def describe(error: Exception) -> str:
    """An error in words for the log. Its repr can hold the request's headers, and so the token."""
    return " ".join(f"{type(error).__name__} {error}".split())


def _is_http_url(text: str) -> bool:
    try:
        return URL(text).scheme in ("http", "https") and bool(URL(text).host)
    except ValueError:
        return False


@cache
def _merged(paths: str) -> ConfigNode:
    """The kubeconfig that those files make up.

    It is read once, so that `kubectl config use-context` cannot move a watch to another cluster.
    """
    files = dict.fromkeys(Path(path).expanduser() for path in paths.split(os.pathsep) if path)
    documents = {
        str(file): document
        for file in files
        if file.exists() and (document := yaml.safe_load(file.read_bytes()))
    }
    if strays := [file for file, document in documents.items() if not isinstance(document, dict)]:
        raise ConfigException(f"{strays[0]} is not a kubeconfig")
    contexts = [
        name for document in documents.values() if (name := document.get("current-context"))
    ]
    if not contexts:
        raise ConfigException(f"no current-context in {paths}")
    # The library's merger takes the last context, cannot share a pipe, and quotes tokens in errors.
    sections = {
        section: _entries(section, documents) for section in ("clusters", "contexts", "users")
    }
    return ConfigNode(paths, {"current-context": contexts[0], **sections})


def _entries(section: str, documents: dict[str, Any]) -> list[ConfigNode]:
    """A section's first entry of each name, with the file that its relative paths start from."""
    named: dict[str, ConfigNode] = {}
    for file, document in documents.items():
        for entry in document.get(section) or ():
            if not isinstance(entry, dict) or "name" not in entry:
                raise ConfigException(f"{section} in {file} is not a list of named entries")
            name = str(entry["name"])
            named.setdefault(name, ConfigNode(f"{file}/{section}[name={name}]", entry, file))
    return list(named.values())
