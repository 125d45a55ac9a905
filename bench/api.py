"""The API server over plain HTTPS, since thousands of kubectl processes would take too long."""

import json

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from bench.fleet import NAMESPACE
from e2e.stack import authority
from sg_operator.model.base.names import API_VERSION, PLURAL
from sg_operator.model.stored.kinds import KINDS

CONNECTIONS = 4
_OBJECTS = f"/apis/{API_VERSION}/namespaces/{NAMESPACE}/{PLURAL}"
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE")


class Api:
    def __init__(self, cluster):
        token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
        self._pool = urllib3.connection_from_url(
            cluster.url,
            maxsize=CONNECTIONS,
            ssl_context=authority.trusting(cluster.folder),
            headers={"Authorization": f"Bearer {token}"},
        )

    def create(self, body):
        plural = KINDS[body["kind"]].plural
        return self._request("POST", _OBJECTS.replace(PLURAL, plural), body).json()

    def get(self, name):
        return self._request("GET", f"{_OBJECTS}/{name}").json()

    def set_spec(self, name, spec):
        self._request("PUT", f"{_OBJECTS}/{name}", self.get(name) | {"spec": spec})

    def set_status(self, stored, status):
        path = f"{_OBJECTS}/{stored['metadata']['name']}/status"
        self._request("PUT", path, stored | {"status": status})

    def delete(self, name):
        self._request("DELETE", f"{_OBJECTS}/{name}")

    def is_empty(self):
        return not self._request("GET", f"{_OBJECTS}?limit=1").json()["items"]

    def writes(self, resources=(PLURAL, "events")):
        return self._count(resources, _WRITES)

    def requests(self):
        resources = [*(each.plural for each in KINDS.values()), "events", "configmaps"]
        return self._count(resources, (*_WRITES, "GET", "LIST"))

    def _count(self, resources, verbs):
        """Everyone's requests so far, refused ones included, by the server's own count."""
        lines = self._request("GET", "/metrics").data.decode().splitlines()
        text = "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
        return sum(
            int(sample.value)
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.labels["resource"] in resources and sample.labels["verb"] in verbs
        )

    def _request(self, method, path, body=None):
        reply = self._pool.request(method, path, json=body)
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {reply.data.decode()}")
        return reply
