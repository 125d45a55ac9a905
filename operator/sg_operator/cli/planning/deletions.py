"""The objects that only the base has: what pruning them would do, and what would stop it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from sg_operator.cli.files.governance import permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.deletion import deletion_weight, dropper_of, is_obstacle
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.group.request import Request
from sg_operator.model.live import LiveGroup, LiveRule, Owner
from sg_operator.model.rule import Peer, PeerKind


class Blocker(NamedTuple):
    kind: Literal["protection", "pause", "interface", "rule"]
    id: str | None  # of the interface, or of the group that has the rule
    message: str


class Referrer(NamedTuple):
    group: LiveGroup
    rules: Sequence[LiveRule]


@dataclass
class Deletion:
    manifest: Manifest
    request: Request  # as the operator would see it, once it is deleted
    group: LiveGroup | None = None  # the one that a SecurityGroup owns
    rules: Sequence[LiveRule] = ()  # of that group
    leaves: Sequence[GroupPlan] = ()  # of a rule set, for each group that has its rules
    blockers: list[Blocker] = field(default_factory=list)
    losers: list[Referrer] = field(default_factory=list)  # their rules for the group go with it
    renamed_to: Key | None = None

    @property
    def action(self) -> str:
        keeps = self.request.retains(self.group)
        return "retain" if keeps or self.request.resource.handling.observe else "delete"

    @property
    def is_refused(self) -> bool:
        """If so, the object stays as it is."""
        return any(each.kind in ("protection", "pause") for each in self.blockers)

    @property
    def cut_count(self) -> int:
        if self.action == "retain" or self.is_refused:
            return 0
        return deletion_weight(self.rules) if self.group else sum(len(e.cuts) for e in self.leaves)


async def plan_deletions(
    base: Manifests,
    files: Manifests,
    removed: Sequence[Manifest],
    settings: Settings,
    account: Account,
    owned: Mapping[Key, Sequence[LiveGroup]],
) -> list[Deletion]:
    def request_of(given: Manifests, manifest: Manifest) -> Request:
        goes = given is base and not manifest.resource.handling.protected
        resource = replace(manifest.resource, deleting=goes)
        permit = permit_of(given, manifest, settings.classes)
        return Request(resource, settings, account.region, permit, files.now)

    deletions = [Deletion(each, request_of(base, each)) for each in removed]
    for each in deletions:
        each.group = next(iter(owned.get(each.manifest.key, ())), None)
        each.blockers += _refusals(each.request)
        each.renamed_to = _successor(each.manifest, base, files)
    doomed = {e.group.id: e for e in deletions if e.group and e.action == "delete"}
    if not doomed:
        return deletions
    requests = {e.key: request_of(files, e) for e in (*files.groups, *files.rule_sets)}
    requests |= {each.manifest.key: each.request for each in deletions}
    referrers = await account.read.groups_referring_to(doomed)
    rules = await account.read.rules_by_group({*doomed, *(each.id for each in referrers)})
    interfaces = await account.interfaces_by_group(doomed)
    for group_id, deletion in doomed.items():
        deletion.rules = rules[group_id]
        for used_by in sorted(interfaces.get(group_id, ())):
            deletion.blockers.append(Blocker("interface", used_by.id, f"{used_by} uses it"))
    for referrer in sorted(referrers, key=lambda each: each.id):
        for group_id in sorted(referrer.referenced_groups & doomed.keys() - {referrer.id}):
            peer = Peer(PeerKind.GROUP, group_id)
            referring = [each for each in rules[referrer.id] if each.rule.peer == peer]
            if referring and (going := doomed[group_id].group):
                _judge(doomed[group_id], going, Referrer(referrer, referring), requests)
    return deletions


def _refusals(request: Request) -> Iterable[Blocker]:
    if request.resource.handling.protected:
        yield Blocker("protection", None, "it has deletionProtection: set that to false first")
    if request.is_paused:
        yield Blocker("pause", None, "it is paused: resume it first")


def _judge(
    deletion: Deletion, peer: LiveGroup, referrer: Referrer, requests: Mapping[Key, Request]
) -> None:
    group, cluster = referrer.group, deletion.request.owner.cluster
    keys: dict[Owner | None, Key] = {
        e.owner: e.owner.rule_set_key
        for e in referrer.rules
        if e.owner and e.owner.cluster == cluster
    }
    keys |= {None: group.owner.key} if group.owner and group.owner.cluster == cluster else {}
    parties = {owner: requests[key] for owner, key in keys.items() if key in requests}
    unseen = [key for key in keys.values() if key not in requests]
    if not unseen and dropper_of(parties, group, peer, referrer.rules):
        deletion.losers.append(referrer)
    elif is_obstacle(group, peer):
        doubt = (
            f", unless {unseen[0]}, which is not in the files, refers to the object"
            if unseen
            else ""
        )
        message = f'a rule in {group.id} ("{group.name}") refers to it{doubt}'
        deletion.blockers.append(Blocker("rule", group.id, message))


def _successor(removed: Manifest, base: Manifests, files: Manifests) -> Key | None:
    """A new SecurityGroup with the same name in EC2, or else the only one with the same rules."""
    old = removed.declared
    new = [e for e in files.groups if e.key.kind == removed.key.kind and not base.has(e.key)]
    new = [each for each in new if not each.declared.adopt]
    same_name = [each for each in new if old.name and each.declared.name == old.name]
    alike = same_name or [each for each in new if each.declared.rules == old.rules]
    return alike[0].key if len(alike) == 1 else None
