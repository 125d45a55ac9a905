"""The proxy that kubectl would take from the environment. Python's own rules know no CIDRs."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, urlsplit


def proxy_from_environment(server: str) -> str | None:
    url = urlsplit(server)
    proxy = _variable(f"{url.scheme}_proxy")
    exceptions = [entry.strip().lower() for entry in _variable("no_proxy").split(",")]
    if not proxy or url.hostname == "localhost":
        return None
    if any(_covers(exception, url) for exception in ("127.0.0.0/8", "::1", *exceptions)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(exception: str, url: SplitResult) -> bool:
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    with suppress(ValueError):
        return ip_address(host) in ip_network(exception, strict=False)
    name = exception.removesuffix(f":{port}").strip("[]")
    if name.startswith((".", "*.")):
        return host.endswith(name.removeprefix("*"))
    return name in ("*", host) or host.endswith(f".{name}")
