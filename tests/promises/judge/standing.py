"""Which group an object's spec applies to, and whether it can be enforced there."""

from typing import NamedTuple

from tests.promises.judge import manifest
from tests.promises.judge.oracle import Group


class Standing(NamedTuple):
    group: Group | None  # the group that a SecurityGroup owns, or a rule set's target
    refusal: str | None = None  # the Ready reason, if the spec cannot be enforced at all
    is_banned: bool = False  # it may remove rules, and add none


def standing_of(key, scene):
    body = scene.holders[key]
    group = target_of(key, scene) if manifest.is_rule_set(body) else scene.group_of(key)
    if manifest.is_invalid(body):
        return Standing(group, "InvalidSpec")
    if is_kept_out(key, scene):
        return Standing(group, "PolicyViolation")
    if manifest.is_rule_set(body):
        return _on_target(key, group, scene)
    if group and manifest.contradicts(body, group):
        return Standing(group, "ImmutableFieldChanged")
    return Standing(group, is_banned=not scene.terms_of(key).admit)


def is_kept_out(key, scene):
    """Whether its class refused the object from the start, so that nothing is read for it."""
    return not (scene.terms_of(key).admit or scene.holders[key]["status"].get("owned"))


def target_of(key, scene):
    """The one group that a rule set's target means, or None."""
    if owner := _referred_to(key, scene):
        return scene.groups.get(scene.objects.get(owner, {}).get("status", {}).get("id"))
    found = [group for group in scene.groups.values() if may_target(key, group, scene)]
    return found[0] if len(found) == 1 else None


def may_target(key, group, scene):
    """Whether a rule set's target fits the group. It may fit others too."""
    target = scene.rule_sets[key]["spec"]["target"]
    if owner := _referred_to(key, scene):
        shown = scene.objects.get(owner, {}).get("status", {}).get("id")
        return scene.key_of(group) == owner or shown == group.id
    if "groupTags" in target:
        return target["groupTags"].items() <= group.tags.items()
    return target.get("groupID") == group.id or target.get("groupName") == group.name


def lacks_consent(key, group, scene):
    """Whether the group's object is known not to accept this rule set's namespace."""
    owner = scene.owner_of(group)
    if owner is None or owner[0] == key[0] or manifest.is_invalid(scene.objects[owner]):
        return False
    return key[0] not in scene.objects[owner]["spec"].get("acceptRulesFrom", ())


def terms_on(key, group, scene):
    """The terms that bind an object's rules in a group: its own class's, and the owner's."""
    return [scene.terms_of(party) for party in {key, scene.owner_of(group) or key}]


def _referred_to(key, scene):
    reference = scene.rule_sets[key]["spec"]["target"].get("groupRef", {}).get("from")
    return reference and (reference.get("namespace", key[0]), reference["name"])


def _on_target(key, group, scene):
    if group is None:
        return Standing(None, "ReferenceNotFound")
    if any(group.owner) and scene.key_of(group) is None:
        return Standing(group, "OwnershipConflict")
    if lacks_consent(key, group, scene):
        return Standing(group, "PolicyViolation")
    if _is_claimed_without_tags(group, scene):  # that object's terms may apply, or none
        body = scene.rule_sets[key]
        if body["status"].get("id") != group.id:
            return Standing(group, "PolicyViolation")
        is_refused = manifest.ready_of(body).get("reason") == "PolicyViolation"
        return Standing(group, is_banned=is_refused)
    status, is_banned = scene.rule_sets[key]["status"], _is_banned(key, group, scene)
    if is_banned and not (status.get("owned") and status.get("id") == group.id):
        return Standing(group, "PolicyViolation")
    return Standing(group, is_banned=is_banned)


def _is_claimed_without_tags(group, scene):
    """Whether an object still counts on a group that has lost its ownership tags."""
    statuses = (body["status"] for body in scene.objects.values())
    return not any(group.owner) and any(
        s.get("owned") and s.get("id") == group.id for s in statuses
    )


def _is_banned(key, group, scene):
    terms, owner = scene.terms_of(key), scene.key_of(group)
    if not terms.admit:
        return True
    if owner is None:
        return not terms.allow_rules_on(group)
    if owner not in scene.objects:
        return owner[0] != key[0]
    cannot_consent = owner[0] != key[0] and manifest.is_invalid(scene.objects[owner])
    return cannot_consent or not scene.terms_of(owner).known
