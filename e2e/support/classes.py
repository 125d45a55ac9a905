"""SecurityGroupClass objects through kubectl, and the groups that they lead to."""

import json

from e2e.stack.wait import eventually
from e2e.support.conditions import ready
from tests.support.account import NAME_TAG, NAMESPACE_TAG
from tests.support.builders.classes import class_manifest


class Classes:
    def __init__(self, cluster):
        self._cluster = cluster

    def apply(self, *, check=True, **specs):
        items = [class_manifest(name, spec) for name, spec in specs.items()]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        return self._cluster.kubectl("apply", "--filename=-", stdin=manifest, check=check)

    def all(self):
        return {each["metadata"]["name"]: each for each in self._cluster.get("sgclass")["items"]}

    def wait_for(self, name, reason, **status):
        def reached():
            found = self.all()[name]
            assert ready(found).get("reason") == reason, found
            assert status.items() <= found["status"].items(), found
            return found

        return eventually(reached)

    def clear(self):
        self._cluster.kubectl("delete", "sgclass", "--all", "--wait=false")
        for name in self.all():
            release = '--patch={"metadata": {"finalizers": null}}'
            self._cluster.kubectl("patch", "sgclass", name, "--type=merge", release, check=False)


def groups_in(backend, namespace, **where):
    """By object name, in the account and region of `where`."""
    groups = backend.groups(**where).values()
    return {g.tags[NAME_TAG]: g for g in groups if g.tags.get(NAMESPACE_TAG) == namespace}
