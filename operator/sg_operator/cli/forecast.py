"""What applying manifests would do: the operator's own preview, with files for a cluster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sg_operator.cli.account import Account
from sg_operator.cli.exposure import Exposure, exposures
from sg_operator.cli.findings import Finding, errors_among
from sg_operator.cli.manifests import Manifests
from sg_operator.cli.overruns import Overrun, overruns
from sg_operator.cli.placement import Placement, place
from sg_operator.model.desired import (
    Desired,
    Member,
    Subject,
    keeping_unrestored,
    new_literal_peers,
    resolve,
    selected_earlier,
    without_peers,
)
from sg_operator.model.key import Key
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.preview import Preview, preview_existing, preview_new
from sg_operator.model.problem import Reason, some_of
from sg_operator.model.references import GroupName, Selector
from sg_operator.model.rule import SELF, Peer, PeerKind
from sg_operator.model.settings import Settings


@dataclass(frozen=True, slots=True)
class GroupForecast:
    placement: Placement
    preview: Preview
    exposures: Sequence[Exposure]
    overruns: Sequence[Overrun]

    @property
    def action(self) -> str:
        """create, adopt, update or none. An observed object adopts nothing."""
        if self.placement.group is None:
            return "create"
        if self.preview.first_step and (self.preview.differs or not self.placement.observed):
            return "adopt"
        return "update" if self.preview.differs else "none"


@dataclass(frozen=True, slots=True)
class Forecast:
    findings: Sequence[Finding]
    groups: Sequence[GroupForecast] = ()
    account: str | None = None
    region: str | None = None
    # The object behind each group ID that the files or the ownership tags know.
    objects: Mapping[str, Key] = field(default_factory=dict)

    @property
    def exit_code(self) -> int:
        if errors_among(self.findings):
            return 1
        return 2 if any(each.action != "none" for each in self.groups) else 0


@dataclass(frozen=True, slots=True)
class _Directory:
    """The objects in the files, and then those that only ownership tags tell of."""

    written: Mapping[Key, Member]
    tagged: Mapping[Key, Member]
    ids_by_name: Mapping[str, str] = field(default_factory=dict)

    def member(self, key: Key) -> Member | None:
        return self.written.get(key) or self.tagged.get(key)

    def members(self, namespace: str) -> Iterable[Member]:
        """Tags do not hold an object's labels, so a selector sees only the files."""
        return (each for key, each in self.written.items() if key.namespace == namespace)

    def sees(self, namespace: str) -> bool:
        return True

    def id_named(self, name: str) -> str | None:
        return self.ids_by_name.get(name.lower())


async def forecast(found: Manifests, settings: Settings, account: Account, quota: int) -> Forecast:
    account_id = await account.id()
    owned = await account.groups_by_owner(settings.cluster_name)
    placements = await place(found, settings, account, owned)
    placed = [each for each in placements if not each.refused]
    peers = {rule.peer for each in placed for rule in each.manifest.declared.rules}
    literal = {peer for peer in peers if isinstance(peer, Peer) and peer != SELF}
    rules = await account.read.rules_by_group(each.group.id for each in placed if each.group)
    literal |= {each.rule.peer for live in rules.values() for each in live}
    forecaster = _Forecaster(
        settings=settings,
        account=account,
        account_id=account_id,
        quota=quota,
        placed=placed,
        directory=_directory(placements, owned),
        tagged={group.id: group for groups in owned.values() for group in groups},
        rules=rules,
        unseen=await account.missing_groups(_values(literal & peers, PeerKind.GROUP)),
        list_sizes=await account.read.prefix_list_sizes(_values(literal, PeerKind.PREFIX_LIST)),
    )
    groups = [await forecaster.of(each) for each in placed]
    members = [*forecaster.directory.tagged.values(), *forecaster.directory.written.values()]
    return Forecast(
        [*found.findings, *(finding for each in placements for finding in each.findings)],
        groups,
        account_id,
        account.region,
        {each.group_id: each.key for each in members if each.group_id},
    )


def _directory(
    placements: Iterable[Placement], owned: Mapping[Key, Sequence[LiveGroup]]
) -> _Directory:
    written = {
        each.manifest.key: Member(
            each.manifest.key,
            each.manifest.labels,
            each.id_as_peer,
            each.group.account if each.group else None,
        )
        for each in placements
    }
    tagged = {
        key: Member(key, {}, None if others else group.id, group.account)
        for key, (group, *others) in owned.items()
        if key not in written
    }
    return _Directory(written, tagged)


def _values(peers: Iterable[object], kind: PeerKind) -> list[str]:
    return sorted(each.value for each in peers if isinstance(each, Peer) and each.kind is kind)


@dataclass(frozen=True, slots=True)
class _Forecaster:
    settings: Settings
    account: Account
    account_id: str
    quota: int
    placed: Sequence[Placement]
    directory: _Directory
    tagged: Mapping[str, LiveGroup]
    rules: Mapping[str, Sequence[LiveRule]]
    unseen: set[str]  # literal group IDs that EC2 does not show to this account
    list_sizes: Mapping[str, int]

    async def of(self, placement: Placement) -> GroupForecast:
        declared, group = placement.manifest.declared, placement.group
        live = self.rules[group.id] if group else ()
        desired = await self._desired(placement, live)
        doubtful = new_literal_peers(declared, desired, live, self.account_id)
        desired = without_peers(desired, doubtful & self.unseen)
        if group:
            preview = preview_existing(
                declared,
                self.settings,
                placement.owner,
                desired,
                group,
                live,
                adoption_pending=declared.adopt is not None,  # only status could say otherwise
            )
        else:
            dual_stack = await self.account.is_dual_stack(placement.vpc_id)
            preview = preview_new(
                declared, self.settings, desired, placement.name, placement.vpc_id, dual_stack
            )
        self._note_doubts(placement, preview)
        return GroupForecast(
            placement,
            preview,
            exposures(preview, live),
            overruns(preview, self.list_sizes, self.quota),
        )

    async def _desired(self, placement: Placement, live: Sequence[LiveRule]) -> Desired:
        key, rules = placement.manifest.key, placement.manifest.declared.rules
        group, directory = placement.group, self.directory
        if any(isinstance(each.peer, GroupName) for each in rules):
            directory = replace(directory, ids_by_name=await self._ids_by_name(placement.vpc_id))
        if group is None:
            subject = Subject(key, SELF.value, placement.name, self.account_id)
            return resolve(rules, subject, directory)
        desired = resolve(rules, Subject(key, group.id, group.name, group.account), directory)
        earlier = selected_earlier(rules, desired, live)
        files_only = replace(directory, tagged={})
        return keeping_unrestored(desired, earlier, self.tagged, group, files_only)

    async def _ids_by_name(self, vpc_id: str) -> dict[str, str]:
        existing = await self.account.groups_by_name(vpc_id)
        return {name: group.id for name, group in existing.items()} | {
            each.name.lower(): each.id_as_peer
            for each in self.placed
            if each.vpc_id == vpc_id and each.id_as_peer
        }

    def _note_doubts(self, placement: Placement, preview: Preview) -> None:
        manifest = placement.manifest
        for each in preview.desired.unresolved:
            message = f"{Reason.REFERENCE_NOT_FOUND}: Cannot add {each.rule}: {each.cause}."
            placement.findings.append(manifest.source.error(each.path, message))
        for added in preview.rules.add:
            peer = added.rule.peer
            if peer.kind is PeerKind.PREFIX_LIST and peer.value not in self.list_sizes:
                message = "AWS manages it, or it does not exist. It is counted as one rule"
                placement.warn(added.path, f"EC2 gives no size for {peer.value}: {message}")
        for rule in manifest.declared.rules:
            if isinstance(rule.peer, Selector):
                scope = rule.peer.scope(manifest.key)
                if absent := sorted(key for key in self.directory.tagged if key.namespace == scope):
                    message = f"this may also match {some_of(absent)}: add them to the files"
                    placement.warn(rule.path, f"{message}, since EC2 does not have their labels")
