"""Kubernetes and EC2 at one moment, as they truly are."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from tests.promises.judge.oracle import ROLE_TAG
from tests.promises.judge.terms import NO_CLASSES, Terms


@dataclass(frozen=True)
class Scene:
    cluster: str
    objects: dict  # the bodies of SecurityGroups, by (namespace, name)
    groups: dict  # the oracle's groups, by ID
    prefix_lists: dict = field(default_factory=dict)  # names, by ID
    classes: dict | None = None  # bodies, by name; None if classes are off
    namespaces: dict = field(default_factory=dict)  # bodies, by name
    outputs: dict = field(default_factory=dict)  # bodies, by (kind, namespace, name)
    sets: dict = field(default_factory=dict)  # bodies, by (namespace, name)
    blocks: tuple = ()  # of the one VPC
    now: datetime | None = None  # None is before anything has expired
    unrestored: frozenset = frozenset()  # keys among `holders` that the operator cannot see yet
    rule_sets: dict = field(default_factory=dict)  # bodies, by keys that no SecurityGroup has
    denied: frozenset = frozenset()  # the EC2 actions that IAM refuses
    unrestored_sets: frozenset = frozenset()  # keys among `sets` that the operator cannot see yet

    @cached_property
    def holders(self):
        """The bodies of all objects that declare rules, by key."""
        return self.objects | self.rule_sets

    def as_restored_so_far(self, *, keeps_references):
        """The scene without the sets and objects that are still to be restored.

        With `keeps_references`, those objects are hidden only from selectors.
        """
        sets = {key: body for key, body in self.sets.items() if key not in self.unrestored_sets}
        objects = {key: body for key, body in self.objects.items() if key not in self.unrestored}
        for key in self.unrestored if keeps_references else ():
            objects[key] = self.objects[key] | {"metadata": {}}
        return replace(self, sets=sets, objects=objects)

    def owner_of(self, group):
        """The key of the group's SecurityGroup, if that object exists."""
        return key if (key := self.key_of(group)) in self.objects else None

    def groups_with_rules_of(self, key):
        """The groups that have a rule with the tags of this rule set."""
        groups = self.groups.values()
        return [g for g in groups if any(entry.maker == key for entry in g.rules.values())]

    def key_of(self, group):
        """The object that the group's tags name, whether or not it exists."""
        cluster, *key = group.owner
        return tuple(key) if cluster == self.cluster else None

    def group_of(self, key):
        return next((each for each in self.groups.values() if self.key_of(each) == key), None)

    def groups_tagged_as_in(self, earlier):
        """Today's groups, each with the role that it had then, which a lookup may have seen."""
        roles = {each.id: each.tags.get(ROLE_TAG) for each in earlier.groups.values()}
        return {
            each.id: replace(each, tags=each.tags | {ROLE_TAG: roles.get(each.id)})
            if roles.get(each.id) != each.tags.get(ROLE_TAG)
            else each
            for each in self.groups.values()
        }

    def group_named(self, name):
        return next((e for e in self.groups.values() if e.name.lower() == name.lower()), None)

    def name_for(self, key):
        """The name of the object's next group. That of a lost group is kept."""
        body = self.objects[key]
        default = "/".join(("k8s", self.cluster, *key))
        return body["spec"].get("name") or body["status"].get("name") or default

    def group_to_adopt(self, key):
        adopt = self.objects[key]["spec"].get("adopt", {})
        if adopt.get("byName"):
            return self.group_named(self.name_for(key))
        return self.groups.get(adopt.get("groupID"))

    def terms_of(self, key):
        if self.classes is None:
            return NO_CLASSES
        found = self.classes.get(self.holders[key]["spec"].get("className", "default"), {})
        return Terms(found.get("spec"), self.namespaces[key[0]]["metadata"]["labels"])
