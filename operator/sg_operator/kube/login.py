"""How kopf's watch connects to the API server."""

from typing import Any

import kopf

from sg_operator.kube.client import load_configuration


async def login(**_: Any) -> kopf.ConnectionInfo:
    """Use the cluster and identity that the operator's own requests use."""
    configuration = await load_configuration()
    header = await configuration.get_api_key_with_prefix("BearerToken") or ""
    scheme, _space, token = header.rpartition(" ")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
        trust_env=True,
    )
