"""What applying manifests would do: the operator's own planner, with files for a cluster."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sg_operator.analysis.exposure import exposures
from sg_operator.analysis.quota import overruns
from sg_operator.cli.files.directory import FileDirectory
from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.governance import permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.files.selectors import unmatched_selectors
from sg_operator.cli.planning.choices import Chosen, choose_groups
from sg_operator.cli.planning.report import PlannedGroup, PlanReport
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import GroupName, Selector
from sg_operator.model.desired import Member, qualified_name
from sg_operator.model.group.choose import Action
from sg_operator.model.group.plan import plan_group
from sg_operator.model.group.snapshot import Peers, Snapshot, rules_of_new_group
from sg_operator.model.live import LiveGroup
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import SELF, Peer, PeerKind


class _Site(NamedTuple):
    """The objects of one account and region."""

    account: Account
    owned: Mapping[Key, Sequence[LiveGroup]]
    chosen: Sequence[Chosen]


async def plan_files(files: Manifests, settings: Settings, home: Account, quota: int) -> PlanReport:
    sites = await _sites(files, settings, home)
    directory = _directory(sites)
    tagged = {group.id: group for site in sites for each in site.owned.values() for group in each}
    groups = [each for site in sites for each in await _plan_site(site, directory, tagged, quota)]
    partly_seen = {key.namespace for key in directory.tagged}
    findings = [
        *files.findings,
        *(finding for site in sites for each in site.chosen for finding in each.findings),
        *(finding for each in groups for finding in _findings(each, directory)),
        *unmatched_selectors(files.groups, lambda _, scope: scope not in partly_seen),
    ]
    members = [*directory.tagged.values(), *directory.written.values()]
    return PlanReport(
        findings,
        groups,
        ", ".join(dict.fromkeys([await site.account.id() for site in sites])),
        ", ".join(dict.fromkeys(site.account.region for site in sites)),
        {each.group_id: each.key for each in members if each.group_id},
    )


async def _sites(files: Manifests, settings: Settings, home: Account) -> list[_Site]:
    members: dict[Account, list[Manifest]] = {} if files.groups else {home: []}
    for manifest in files.groups:
        account = await home.under(permit_of(files, manifest, settings.classes).policy)
        members.setdefault(account, []).append(manifest)
    sites = []
    for account, manifests in members.items():
        local = settings if account is home else replace(settings, default_vpc_id=None)
        owned = await account.groups_by_owner(settings.cluster_name)
        sites.append(
            _Site(account, owned, await choose_groups(files, manifests, local, account, owned))
        )
    return sites


def _directory(sites: Sequence[_Site]) -> FileDirectory:
    written = {
        each.manifest.key: Member(
            each.manifest.key,
            each.manifest.resource.labels,
            each.id_as_peer,
            each.choice.group.account if each.choice.group else None,
            site.account.region,
            has_no_group=each.id_as_peer is None,
            adopts=adoption.group_id if (adoption := each.manifest.declared.adopt) else None,
        )
        for site in sites
        for each in site.chosen
    }
    tagged = {
        key: Member(key, {}, None if others else group.id, group.account, site.account.region)
        for site in sites
        for key, (group, *others) in site.owned.items()
        if key not in written
    }
    return FileDirectory(written, tagged)


async def _plan_site(
    site: _Site, directory: FileDirectory, tagged: Mapping[str, LiveGroup], quota: int
) -> list[PlannedGroup]:
    account, planned = site.account, []
    chosen = [each for each in site.chosen if each.choice.action is not Action.REFUSE]
    rules = await account.read.rules_by_group(e.choice.group.id for e in chosen if e.choice.group)
    literal = {rule.peer for each in chosen for rule in each.manifest.declared.rules} - {SELF}
    group_ids = _values(literal, PeerKind.GROUP)
    missing = frozenset(group_ids).difference(await account.read.visible_groups_by_id(group_ids))
    literal |= {each.rule.peer for live in rules.values() for each in live}
    list_sizes = await account.read.prefix_list_sizes(_values(literal, PeerKind.PREFIX_LIST))
    for manifest, request, choice, _ in chosen:
        if any(isinstance(each.peer, GroupName) for each in manifest.declared.rules):
            directory = replace(directory, ids_by_name=await _ids_by_name(site, choice.vpc_id))
        live = (
            rules[choice.group.id]
            if choice.group
            else rules_of_new_group(await account.is_dual_stack(choice.vpc_id))
        )
        plan = plan_group(
            Snapshot(request, choice, Peers(directory, tagged, missing), await account.id(), live)
        )
        planned.append(
            PlannedGroup(
                manifest, plan, exposures(plan), overruns(plan, list_sizes, quota), list_sizes
            )
        )
    return planned


async def _ids_by_name(site: _Site, vpc_id: str) -> dict[str, str]:
    own = await site.account.id()
    return {
        qualified_name(each.name.lower(), None if each.account == own else each.account): each.id
        for each in await site.account.groups_in(vpc_id)
    } | {
        each.choice.name.lower(): each.id_as_peer
        for each in site.chosen
        if each.choice.vpc_id == vpc_id and each.id_as_peer
    }


def _values(peers: Iterable[object], kind: PeerKind) -> list[str]:
    return sorted(each.value for each in peers if isinstance(each, Peer) and each.kind is kind)


def _findings(group: PlannedGroup, directory: FileDirectory) -> Iterator[Finding]:
    source, plan = group.manifest.source, group.plan
    for each in plan.desired.unresolved:
        yield source.error(each.path, f"{each.reason}: Cannot add {each.rule}: {each.cause}.")
    yield from (source.error("spec", f"{e.reason}: {e.message}") for e in plan.violations())
    yield from map(source.warning, _warnings(group, directory))


def _warnings(group: PlannedGroup, directory: FileDirectory) -> Iterator[SpecWarning]:
    for added in group.plan.rules.add:
        kind, list_id = added.rule.peer
        if kind is PeerKind.PREFIX_LIST and list_id not in group.list_sizes:
            message = (
                f"EC2 gives no size for {list_id}: AWS manages it, or it does not exist."
                " It is counted as one rule"
            )
            yield SpecWarning(Code.PREFIX_LIST_NOT_CHECKED, added.path, message)
    for rule in group.manifest.declared.rules:
        scope = rule.peer.scope(group.manifest.key) if isinstance(rule.peer, Selector) else None
        if scope and (absent := sorted(key for key in directory.tagged if key.namespace == scope)):
            message = (
                f"this may also match {some_of(absent)}: add them to the files, since EC2 does not"
                " have their labels"
            )
            yield SpecWarning(Code.SELECTOR_NOT_CHECKED, rule.path, message)
    yield from filter(None, [group.plan.tag_warning()])
    for each in group.overruns:
        message = f"{each}: split the group, or have the quota raised"
        yield SpecWarning(Code.NO_ROOM_FOR_RULES, f"spec.{each.direction}Rules", message)
