"""What its class allows an object."""

from ipaddress import ip_network

from tests.promises.judge.manifest import tags_of

_FIELDS = {"namespaceSelector", "tags", "allowAdoption", "guardrails", "ruleTargets"}


class Terms:
    def __init__(self, spec, namespace_labels):
        """`spec` is the class's, or None if there is no such class."""
        self.known = spec is not None and spec.keys() <= _FIELDS
        self._spec = spec if self.known else {}
        selector = self._spec.get("namespaceSelector", {}).get("matchLabels", {})
        self.admit = self.known and selector.items() <= namespace_labels.items()
        self.allow_adoption = self.admit and self._spec.get("allowAdoption", False)
        self.tags = tags_of(self._spec)

    def allow_rules_on(self, group):
        """Whether a rule set may target a group that no SecurityGroup owns."""
        wanted = (target["groupTags"] for target in self._spec.get("ruleTargets", ()))
        return any(tags.items() <= group.tags.items() for tags in wanted)

    def forbid(self, permission):
        """Whether the guardrails object to a rule."""
        rails = self._spec.get("guardrails")
        direction, protocol, low, high, peer = permission
        if not rails or direction == "egress" or peer.startswith("sg-"):
            return False
        if any(_is_within(peer, each) for each in rails["trustedCIDRs"]):
            return False
        public = set(range(low, high + 1)) <= set(rails["publicPorts"])
        return not (protocol in ("tcp", "udp") and public)

    def allow_adding(self, permission):
        return self.admit and not self.forbid(permission)


NO_CLASSES = Terms({"allowAdoption": True, "ruleTargets": [{"groupTags": {}}]}, {})


def _is_within(peer, network):
    if "/" not in peer:
        return False
    inner, outer = ip_network(peer), ip_network(network)
    return inner.version == outer.version and inner.subnet_of(outer)
