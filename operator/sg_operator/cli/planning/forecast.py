"""What applying manifests would do: the operator's own preview, with files for a cluster."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sg_operator.analysis.exposure import Exposure, exposures
from sg_operator.analysis.quota import Overrun, overruns
from sg_operator.cli.files.findings import Finding, errors_among
from sg_operator.cli.files.governance import permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.planning.placement import Placement, place
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import GroupName, Selector
from sg_operator.model.desired import (
    Desired,
    Member,
    Subject,
    keeping_unrestored,
    new_literal_peers,
    qualified_name,
    resolve,
    selected_earlier,
    without_peers,
)
from sg_operator.model.group.plan import Preview, preview_existing, preview_new
from sg_operator.model.live import LiveGroup, LiveRule
from sg_operator.model.mistakes.warnings import Code
from sg_operator.model.rule import SELF, Peer, PeerKind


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


class _Site(NamedTuple):
    """The objects of one account and region."""

    account: Account
    settings: Settings
    owned: Mapping[Key, Sequence[LiveGroup]]
    placements: Sequence[Placement]


async def forecast(found: Manifests, settings: Settings, home: Account, quota: int) -> Forecast:
    sites = await _sites(found, settings, home)
    placements = [each for site in sites for each in site.placements]
    directory = _directory(sites)
    tagged = {group.id: group for site in sites for each in site.owned.values() for group in each}
    groups = [
        each for site in sites for each in await _forecast_site(site, directory, tagged, quota)
    ]
    members = [*directory.tagged.values(), *directory.written.values()]
    return Forecast(
        [*found.findings, *(finding for each in placements for finding in each.findings)],
        groups,
        ", ".join(dict.fromkeys([await site.account.id() for site in sites])),
        ", ".join(dict.fromkeys(site.account.region for site in sites)),
        {each.group_id: each.key for each in members if each.group_id},
    )


async def _sites(found: Manifests, settings: Settings, home: Account) -> list[_Site]:
    members: dict[Account, list[Manifest]] = {} if found.groups else {home: []}
    for manifest in found.groups:
        account = await home.under(permit_of(found, manifest, settings.classes).policy)
        members.setdefault(account, []).append(manifest)
    sites = []
    for account, manifests in members.items():
        local = settings if account is home else replace(settings, default_vpc_id=None)
        owned = await account.groups_by_owner(settings.cluster_name)
        placements = await place(found, manifests, local, account, owned)
        sites.append(_Site(account, local, owned, placements))
    return sites


async def _forecast_site(
    site: _Site, directory: _Directory, tagged: Mapping[str, LiveGroup], quota: int
) -> list[GroupForecast]:
    account, placed = site.account, [each for each in site.placements if not each.refused]
    peers = {rule.peer for each in placed for rule in each.manifest.declared.rules}
    literal = {peer for peer in peers if isinstance(peer, Peer) and peer != SELF}
    rules = await account.read.rules_by_group(each.group.id for each in placed if each.group)
    literal |= {each.rule.peer for live in rules.values() for each in live}
    forecaster = _Forecaster(
        settings=site.settings,
        account=account,
        account_id=await account.id(),
        quota=quota,
        placed=placed,
        directory=directory,
        tagged=tagged,
        rules=rules,
        unseen=await account.missing_groups(_values(literal & peers, PeerKind.GROUP)),
        list_sizes=await account.read.prefix_list_sizes(_values(literal, PeerKind.PREFIX_LIST)),
    )
    return [await forecaster.of(each) for each in placed]


def _directory(sites: Sequence[_Site]) -> _Directory:
    written = {
        each.manifest.key: Member(
            each.manifest.key,
            each.manifest.labels,
            each.id_as_peer,
            each.group.account if each.group else None,
            site.account.region,
        )
        for site in sites
        for each in site.placements
    }
    tagged = {
        key: Member(key, {}, None if others else group.id, group.account, site.account.region)
        for site in sites
        for key, (group, *others) in site.owned.items()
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
        permit, group = placement.permit.in_vpc(placement.vpc_id), placement.group
        declared = permit.with_tags(placement.manifest.declared)
        live = self.rules[group.id] if group else ()
        desired = await self._desired(placement, live)
        doubtful = new_literal_peers(declared, desired, live, self.account_id)
        desired = permit.police(without_peers(desired, doubtful & self.unseen), live, declared.keep)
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
        group, directory, region = placement.group, self.directory, self.account.region
        if any(isinstance(each.peer, GroupName) for each in rules):
            directory = replace(directory, ids_by_name=await self._ids_by_name(placement.vpc_id))
        if group is None:
            subject = Subject(key, SELF.value, placement.name, self.account_id, region)
            return resolve(rules, subject, directory)
        subject = Subject(key, group.id, group.name, group.account, region)
        desired = resolve(rules, subject, directory)
        earlier = selected_earlier(rules, desired, live)
        files_only = replace(directory, tagged={})
        return keeping_unrestored(desired, earlier, self.tagged, group, files_only)

    async def _ids_by_name(self, vpc_id: str) -> dict[str, str]:
        return {
            qualified_name(
                e.name.lower(), None if e.account == self.account_id else e.account
            ): e.id
            for e in await self.account.groups_in(vpc_id)
        } | {
            each.name.lower(): each.id_as_peer
            for each in self.placed
            if each.vpc_id == vpc_id and each.id_as_peer
        }

    def _note_doubts(self, placement: Placement, preview: Preview) -> None:
        manifest = placement.manifest
        for each in preview.desired.unresolved:
            message = f"{each.reason}: Cannot add {each.rule}: {each.cause}."
            placement.findings.append(manifest.source.error(each.path, message))
        for problem in preview.desired.violations:
            message = f"{problem.reason}: {problem.message}"
            placement.findings.append(manifest.source.error("spec", message))
        for added in preview.rules.add:
            peer = added.rule.peer
            if peer.kind is PeerKind.PREFIX_LIST and peer.value not in self.list_sizes:
                message = "AWS manages it, or it does not exist. It is counted as one rule"
                placement.warn(
                    added.path,
                    f"EC2 gives no size for {peer.value}: {message}",
                    Code.PREFIX_LIST_NOT_CHECKED,
                )
        for rule in manifest.declared.rules:
            if isinstance(rule.peer, Selector):
                scope = rule.peer.scope(manifest.key)
                if absent := sorted(key for key in self.directory.tagged if key.namespace == scope):
                    message = f"this may also match {some_of(absent)}: add them to the files"
                    placement.warn(
                        rule.path,
                        f"{message}, since EC2 does not have their labels",
                        Code.SELECTOR_NOT_CHECKED,
                    )
