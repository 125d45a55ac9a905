"""Gather what the planner needs to know of the peers, as they would be once the files apply."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from sg_operator.cli.files.directory import FileDirectory
from sg_operator.cli.files.manifests import Manifests
from sg_operator.cli.planning.choices import Chosen
from sg_operator.cli.remote.account import Account
from sg_operator.model import lookup
from sg_operator.model.declared import GroupName
from sg_operator.model.desired import qualified_name
from sg_operator.model.group.choose import Action
from sg_operator.model.group.snapshot import Peers, lists_to_look_up, peer_names, peers_to_name
from sg_operator.model.group.tags import NAME
from sg_operator.model.live import LiveGroup, LivePrefixList, LiveRule
from sg_operator.model.rule import SELF, Peer, PeerKind


@dataclass(frozen=True)
class SitePeers:
    """For the objects of one account and region, in calls that they all share."""

    files: Manifests
    account: Account
    chosen: Sequence[Chosen]
    missing: frozenset[str]  # groups that are named by ID and do not exist
    shown: Mapping[str, LiveGroup]
    lists: Mapping[str, LivePrefixList]

    @classmethod
    async def read(
        cls,
        files: Manifests,
        account: Account,
        chosen: Sequence[Chosen],
        rules: Mapping[str, Sequence[LiveRule]],
    ) -> Self:
        planned = [each for each in chosen if each.choice.action is not Action.REFUSE]
        written = {rule.peer for each in planned for rule in each.manifest.declared.rules} - {SELF}
        by_id = _values(written, PeerKind.GROUP)
        to_name = {
            group_id
            for each in planned
            if each.choice.group
            for group_id in peers_to_name(each.manifest.declared, rules[each.choice.group.id])
        }
        shown = await account.read.visible_groups_by_id(sorted({*by_id, *to_name}))
        live = {each.rule.peer for its in rules.values() for each in its}
        lists = await account.read.prefix_lists(_values(written | live, PeerKind.PREFIX_LIST))
        names = [each.name for each in written if isinstance(each, lookup.PrefixListName)]
        for _, request, choice, _ in planned:
            its = rules[choice.group.id] if choice.group else ()
            names += [each.name for each in lists_to_look_up(request, choice, its)]
        lists |= {each.id: each for each in await account.read.prefix_lists_named(names)}
        return cls(files, account, chosen, frozenset(by_id).difference(shown), shown, lists)

    async def of(
        self,
        chosen: Chosen,
        live: Sequence[LiveRule],
        directory: FileDirectory,
        tagged: Mapping[str, LiveGroup],
    ) -> Peers:
        declared, vpc_id = chosen.manifest.declared, chosen.choice.vpc_id
        if any(isinstance(each.peer, GroupName) for each in declared.rules):
            directory = replace(directory, ids_by_name=await self._ids_by_name(vpc_id))
        own, answers = await self.account.id(), dict(self.files.sets_of(chosen.manifest))
        for each in declared.lookups | lists_to_look_up(chosen.request, chosen.choice, live):
            match each:
                case lookup.VpcBlocks():
                    answers[each] = each.among(await self.account.vpcs(), vpc_id)
                case lookup.PrefixListName():
                    answers[each] = each.among(self.lists.values(), own)
                case lookup.GroupTags():
                    answers[each] = each.among(await self._tags_by_id(vpc_id, chosen))
        names = peer_names(peers_to_name(declared, live), self.shown, own)
        gone = {group_id for group_id, after in self.account.pruned.items() if after is None}
        return Peers(directory, tagged, self.missing, gone.__contains__, answers, names)

    async def _ids_by_name(self, vpc_id: str) -> dict[str, str]:
        own = await self.account.id()
        return {
            qualified_name(e.name.lower(), None if e.account == own else e.account): e.id
            for e in await self.account.groups_in(vpc_id)
        } | {
            each.choice.name.lower(): each.id_as_peer
            for each in self._groups
            if each.choice.vpc_id == vpc_id and each.id_as_peer
        }

    async def _tags_by_id(self, vpc_id: str, asker: Chosen) -> dict[str, Mapping[str, str]]:
        groups = (await self.account.groups_by_name(vpc_id)).values()
        tags = {each.id: each.tags for each in groups} | self._tags_once_applied.get(vpc_id, {})
        if asker.choice.group is None and asker.id_as_peer:
            tags[SELF.value] = tags.pop(asker.id_as_peer)
        return tags

    @cached_property
    def _tags_once_applied(self) -> dict[str, dict[str, Mapping[str, str]]]:
        return tags_once_applied(self._groups)

    @cached_property
    def _groups(self) -> list[Chosen]:
        return [each for each in self.chosen if not each.request.rule_owner]


def tags_once_applied(groups: Iterable[Chosen]) -> dict[str, dict[str, Mapping[str, str]]]:
    """By VPC and group."""
    tags: dict[str, dict[str, Mapping[str, str]]] = {}
    for each in groups:
        _, request, choice, _ = each
        if each.id_as_peer and not (request.only_observes or choice.action is Action.REFUSE):
            dropped = set(choice.status.managed_tag_keys or ()) - request.refused_tags.keys()
            tagged = choice.group.tags.items() if choice.group else ()
            live = {key: value for key, value in tagged if key not in dropped}
            after = {NAME: choice.name, **live, **request.tags, **request.owner.tags}
            tags.setdefault(choice.vpc_id, {})[each.id_as_peer] = after
    return tags


def _values(peers: Iterable[object], kind: PeerKind) -> list[str]:
    return sorted(each.value for each in peers if isinstance(each, Peer) and each.kind is kind)
