"""A user of the chart's edit role."""

import json
from types import SimpleNamespace

from e2e.stack.cluster import RELEASE
from e2e.stack.wait import eventually
from e2e.support.objects import Objects


class Tenant:
    """Someone with only the chart's edit role, in one namespace."""

    def __init__(self, cluster, namespace):
        scope = f"--namespace={namespace}"
        binding = ("rolebinding", "tenant", f"--clusterrole={RELEASE}-edit", "--user=tenant")
        cluster.kubectl("create", *binding, scope)
        self.kubectl = lambda *args, **options: cluster.kubectl("--as=tenant", *args, **options)
        self.objects = Objects(SimpleNamespace(kubectl=self.kubectl), namespace)
        eventually(lambda: self.kubectl("get", "sg", scope))

    def create(self, body):
        return self.objects.kubectl("create", "-f-", stdin=json.dumps(body), check=False)
