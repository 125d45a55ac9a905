"""The API server stores far deeper JSON under an unknown key than Python can parse."""

import json

from e2e.support.objects import Objects
from tests.support.builders.specs import ingress, tcp

LEVELS = 9990  # the API server's limit is 10,000


def test_a_deeply_nested_object_is_invalid_and_holds_up_no_other(cluster, operator, namespace):
    objects = Objects(cluster, namespace)
    manifest = {
        "apiVersion": "ec2.sg-operator.dev/v1alpha1",
        "kind": "SecurityGroup",
        "metadata": {"name": "deep"},
        "spec": {"podSelector": {"matchLabels": {"app": "web"}, "unknown": "DEEP"}},
    }
    text = json.dumps(manifest).replace('"DEEP"', "[" * LEVELS + "]" * LEVELS)

    def wait_for(name, reason):
        """Through kubectl, since the tests' Python could not parse the list either."""
        condition = f'--for=jsonpath={{.status.conditions[?(@.type=="Ready")].reason}}={reason}'
        objects.kubectl("wait", f"sg/{name}", condition, "--timeout=50s")

    objects.kubectl("create", "--filename=-", "--validate=false", stdin=text)
    wait_for("deep", "InvalidSpec")
    objects.apply({"watched": ingress(tcp(443))})
    wait_for("watched", "Synced")

    operator.restart()
    objects.apply({"after-the-list": ingress(tcp(443))})
    wait_for("after-the-list", "Synced")
