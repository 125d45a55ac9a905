"""One namespace's SecurityGroup objects, through kubectl."""

import json

from e2e.stack.wait import eventually
from e2e.support.conditions import check_conditions, ready


class Objects:
    def __init__(self, cluster, namespace):
        self.cluster = cluster
        self.namespace = namespace

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments, **options)

    def apply(self, specs, *, check=True):
        """Apply an object for each name and spec."""
        kind = {"apiVersion": "ec2.sg-operator.dev/v1alpha1", "kind": "SecurityGroup"}
        items = [kind | {"metadata": {"name": name}, "spec": spec} for name, spec in specs.items()]
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        return self.kubectl("apply", "--filename=-", stdin=manifest, check=check)

    def delete(self, *names):
        """Return once they are gone."""
        self.kubectl("delete", "sg", *names, "--ignore-not-found", "--timeout=30s")

    def all(self):
        return {obj["metadata"]["name"]: obj for obj in self._list("securitygroups")}

    def wait_for(self, *reasons, only=None):
        """Return the objects by name, once each has one of these Ready reasons for its spec."""
        __tracebackhide__ = True

        def reached():
            found = self.all()
            found = {name: found[name] for name in only or found}
            others = {
                name: ready(obj)
                for name, obj in found.items()
                if ready(obj).get("reason") not in reasons
            }
            assert not others, f"not {' or '.join(reasons)}: {others}"
            return found

        found = eventually(reached)
        for obj in found.values():
            check_conditions(obj)
        return found

    def events(self, name):
        return self._list("events", f"--field-selector=involvedObject.name={name}")

    def wait_for_event(self, name, reason, text=""):
        __tracebackhide__ = True

        def posted():
            events = self.events(name)
            found = [e for e in events if e["reason"] == reason and text in e["message"]]
            assert found, (
                f"no {reason} with {text!r}: {[(e['reason'], e['message']) for e in events]}"
            )
            return found[0]

        return eventually(posted)

    def _list(self, *arguments):
        return self.cluster.get(*arguments, f"--namespace={self.namespace}")["items"]
