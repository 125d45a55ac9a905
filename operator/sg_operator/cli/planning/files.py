"""What applying manifests would do: the operator's own planner, with files for a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from more_itertools import map_reduce

from sg_operator.analysis.exposure import exposures
from sg_operator.analysis.quota import overruns
from sg_operator.cli.files.directory import FileDirectory
from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.governance import permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.files.selectors import unmatched_selectors
from sg_operator.cli.planning.choices import Chosen, choose_groups
from sg_operator.cli.planning.peers import SitePeers
from sg_operator.cli.planning.report import PlannedGroup, PlanReport
from sg_operator.cli.planning.targets import choose_targets
from sg_operator.cli.planning.together import plan_former_targets, plan_together
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import KIND, RULE_SET_KIND
from sg_operator.model.base.problem import some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import Selector
from sg_operator.model.desired import Member
from sg_operator.model.group.choose import Action
from sg_operator.model.group.snapshot import Snapshot, rules_of_new_group
from sg_operator.model.live import LiveGroup
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import PeerKind


class _Site(NamedTuple):
    """The objects of one account and region."""

    account: Account
    owned: Mapping[Key, Sequence[LiveGroup]]
    chosen: Sequence[Chosen]
    rule_sets: Sequence[Chosen]


async def plan_files(files: Manifests, settings: Settings, home: Account, quota: int) -> PlanReport:
    sites = await _sites(files, settings, home)
    directory = _directory(sites)
    tagged = {group.id: group for site in sites for each in site.owned.values() for group in each}
    groups = [e for site in sites for e in await _plan_site(files, site, directory, tagged, quota)]
    partly_seen = {key.namespace for key in directory.tagged}
    findings = [
        *files.findings,
        *(
            finding
            for site in sites
            for each in (*site.chosen, *site.rule_sets)
            for finding in each.findings
        ),
        *(finding for each in groups for finding in _findings(each, directory)),
        *unmatched_selectors(files, lambda _, scope: scope not in partly_seen),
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
    holders = [*files.groups, *files.rule_sets]
    members: dict[Account, list[Manifest]] = {} if holders else {home: []}
    for manifest in holders:
        account = await home.under(permit_of(files, manifest, settings.classes).policy)
        members.setdefault(account, []).append(manifest)
    sites = []
    for account, manifests in members.items():
        local = settings if account is home else replace(settings, default_vpc_id=None)
        owned = await account.groups_by_owner(settings.cluster_name)
        of_kind = map_reduce(manifests, lambda each: each.key.kind)
        groups = await choose_groups(files, of_kind.get(KIND, []), local, account, owned)
        targets = of_kind.get(RULE_SET_KIND, [])
        rule_sets = await choose_targets(files, targets, local, account, groups, owned)
        sites.append(_Site(account, owned, groups, rule_sets))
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
        key: Member(
            key, {}, None if others else group.id, group.account, site.account.region, is_seen=False
        )
        for site in sites
        for key, (group, *others) in site.owned.items()
        if key not in written
    }
    return FileDirectory(written, tagged)


async def _plan_site(
    files: Manifests,
    site: _Site,
    directory: FileDirectory,
    tagged: Mapping[str, LiveGroup],
    quota: int,
) -> list[PlannedGroup]:
    account, everyone = site.account, [*site.chosen, *site.rule_sets]
    chosen = [each for each in everyone if each.choice.action is not Action.REFUSE]
    new = {each.id_as_peer for each in chosen if each.id_as_peer and not each.choice.group}
    ids = {each.choice.group.id for each in chosen if each.choice.group}
    rules = await account.read.rules_by_group(sorted(ids - new))
    rules |= {each: [] for each in new}  # as a rule set finds them, without the default egress
    known = await SitePeers.read(files, account, everyone, rules)
    snapshots = []
    for each in chosen:
        _, request, choice, _ = each
        live = (
            rules[choice.group.id]
            if choice.group
            else rules_of_new_group(await account.is_dual_stack(choice.vpc_id))
        )
        peers = await known.of(each, live, directory, tagged)
        snapshots.append(Snapshot(request, choice, peers, files.now, await account.id(), live))
    plans = plan_together(files, snapshots)
    former = await plan_former_targets(files, account, plans)
    return [
        PlannedGroup(
            each.manifest,
            plan,
            exposures(plan),
            overruns(plan, known.lists, quota),
            known.lists,
            former.get(each.manifest.key, ()),
        )
        for each, plan in zip(chosen, plans, strict=True)
    ]


def _findings(group: PlannedGroup, directory: FileDirectory) -> Iterator[Finding]:
    source, plan = group.manifest.source, group.plan
    for each in plan.desired.unresolved:
        yield source.error(each.path, f"{each.reason}: Cannot add {each.rule}: {each.cause}.")
    yield from (source.error("spec", f"{e.reason}: {e.message}") for e in plan.violations())
    for problem in plan.snapshot.choice.problems if group.manifest.declared.vpc_tags else ():
        yield source.error("spec.vpcTags", f"{problem.reason}: {problem.message}")
    yield from map(source.warning, dict.fromkeys(_warnings(group, directory)))


def _warnings(group: PlannedGroup, directory: FileDirectory) -> Iterator[SpecWarning]:
    lists = group.lists
    for added in group.plan.rules.add:
        kind, list_id = added.rule.peer
        if kind is PeerKind.PREFIX_LIST and not (list_id in lists and lists[list_id].weight):
            message = (
                f"EC2 gives no size for {list_id}: it does not exist, or it is one of AWS's with no"
                " documented weight. It is counted as one rule"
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
