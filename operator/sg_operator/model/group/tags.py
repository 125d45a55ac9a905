"""What must change for a group's tags to be the desired ones."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sg_operator.model.base.names import CREATOR_TAG, EC2_MAX_TAGS, OWNER_TAGS
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import Declared
from sg_operator.model.group.identity import default_name
from sg_operator.model.live import Owner
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.model.policy.permit import Permit

NAME = "Name"


def wanted_tags(declared: Declared, settings: Settings, permit: Permit) -> dict[str, str]:
    """The default tags, overridden by the spec's allowed tags, and then by the class's."""
    refused = permit.refused_tags(declared.tags)
    return {
        **settings.default_tags,
        **{key: value for key, value in declared.tags.items() if key not in refused},
        **(permit.policy.tags if permit.policy else {}),
    }


def standing_tags(declared: Declared, permit: Permit, live: Mapping[str, str]) -> dict[str, str]:
    """The spec's tags that were written before the class forbade them. They stay as they are."""
    of_class = permit.policy.tags if permit.policy else {}
    refused = permit.refused_tags(declared.tags).keys() - of_class.keys()
    return {key: live[key] for key in refused if live.get(key) == declared.tags[key]}


def tags_at_creation(wanted: Mapping[str, str], name: str, owner: Owner) -> dict[str, str]:
    """All the tags of a new group, with the creator tag if there is room for it."""
    tags = {NAME: name, **wanted, **owner.tags}
    return tags | creator_tag(owner) if len(tags) < EC2_MAX_TAGS else tags


def creator_tag(owner: Owner) -> dict[str, str]:
    """The tag that proves, even without status, that an object created its group.

    It names the object, so that it proves nothing for another that takes the group over.
    """
    return {CREATOR_TAG: default_name(owner).removeprefix("k8s/")}  # cut to fit a tag's value


def shows_creator(tags: Mapping[str, str], owner: Owner) -> bool:
    """Whether these tags say that `owner` created the group."""
    return creator_tag(owner).items() <= tags.items()


class TagPlan(NamedTuple):
    """The tags to set on a group, and the keys to remove. An empty plan is false."""

    put: dict[str, str]
    remove: list[str]

    def __bool__(self) -> bool:
        return bool(self.put or self.remove)

    @property
    def only_adds_creator(self) -> bool:
        return not self.remove and self.put.keys() == {CREATOR_TAG}

    def changes(self) -> list[Change]:
        return [
            *(Change(ChangeKind.UNTAG, key) for key in self.remove),
            *(Change(ChangeKind.TAG, f"{key}={value}") for key, value in self.put.items()),
        ]


def plan_tags(
    wanted: Mapping[str, str], live: Mapping[str, str], managed_keys: Iterable[str], name: str
) -> TagPlan:
    """Compare the wanted tags with the live ones. A group with no Name tag gets `name`.

    Only keys in `managed_keys` are removed, even if they are not seen: a lagging read may hide
    them.
    """
    dropped = set(managed_keys) - wanted.keys()
    put = {key: value for key, value in wanted.items() if live.get(key) != value}
    if NAME in dropped or NAME not in {*live, *wanted}:
        put[NAME] = name
    return TagPlan(put, sorted(dropped - {NAME}))


def with_creator_tag(plan: TagPlan, live: Mapping[str, str], creator: Owner | None) -> TagPlan:
    """Add the creator tag to the plan, for a group that status says `creator` made.

    At EC2's limit on tags, it gives way to any other tag, and is removed if need be.
    """
    others = {*live, *plan.put, *OWNER_TAGS} - {*plan.remove, CREATOR_TAG}
    room = EC2_MAX_TAGS - sum(not key.startswith("aws:") for key in others)
    if room == 0 and CREATOR_TAG in live:
        return TagPlan(plan.put, [*plan.remove, CREATOR_TAG])
    if room > 0 and creator and not shows_creator(live, creator):
        return TagPlan(plan.put | creator_tag(creator), plan.remove)
    return plan
