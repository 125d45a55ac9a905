"""What must change for a group's tags to be the desired ones."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import Declared
from sg_operator.model.live import Owner
from sg_operator.model.plan import Change, ChangeKind
from sg_operator.model.policy.permit import Permit

NAME = "Name"


def wanted_tags(declared: Declared, settings: Settings, permit: Permit) -> dict[str, str]:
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
    return {NAME: name, **wanted, **owner.tags}


class TagPlan(NamedTuple):
    put: dict[str, str]
    remove: list[str]

    def __bool__(self) -> bool:
        return bool(self.put or self.remove)

    def changes(self) -> list[Change]:
        return [
            *(Change(ChangeKind.UNTAG, key) for key in self.remove),
            *(Change(ChangeKind.TAG, f"{key}={value}") for key, value in self.put.items()),
        ]


def plan_tags(
    wanted: Mapping[str, str], live: Mapping[str, str], managed_keys: Iterable[str], name: str
) -> TagPlan:
    """Only keys in `managed_keys` are removed, even unseen: a lagging read may hide them."""
    dropped = set(managed_keys) - wanted.keys()
    put = {key: value for key, value in wanted.items() if live.get(key) != value}
    if NAME in dropped or NAME not in {*live, *wanted}:
        put[NAME] = name
    return TagPlan(put, sorted(dropped - {NAME}))
