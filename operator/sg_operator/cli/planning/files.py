"""What applying manifests would do: the operator's own planner, with files for a cluster."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from sg_operator.analysis.exposure import exposures
from sg_operator.analysis.quota import overruns
from sg_operator.cli.files.directory import FileDirectory
from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.manifests import Manifests
from sg_operator.cli.files.selectors import unmatched_selectors
from sg_operator.cli.planning.peers import SitePeers
from sg_operator.cli.planning.report import PlannedGroup, PlanReport
from sg_operator.cli.planning.sites import Site, read_sites
from sg_operator.cli.planning.together import plan_former_targets, plan_of_deleted, plan_together
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import CLASS_KIND, SET_KIND
from sg_operator.model.base.problem import some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import ObjectRef, Selector
from sg_operator.model.desired import Member
from sg_operator.model.group.choose import Action
from sg_operator.model.group.snapshot import Snapshot, rules_of_new_group
from sg_operator.model.label_index import LabelIndex
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import AddressSetRef
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import PeerKind


async def plan_files(
    files: Manifests, base: Manifests, settings: Settings, home: Account, quota: int
) -> PlanReport:
    sites = await read_sites(files, base, settings, home)
    directory = _directory(sites)
    tagged = {group.id: group for site in sites for each in site.owned.values() for group in each}
    groups: list[PlannedGroup] = []
    interfaces: dict[str, int | None] = {}
    for site in sites:
        groups += (planned := await _plan_site(files, site, directory, tagged, quota))
        interfaces |= await _interfaces(site, planned)
    partly_seen = {key.namespace for key in directory.tagged}
    removed = {key for its in base.objects.values() for key in its if not files.has(key)}
    findings = [
        *files.findings,
        *(
            finding
            for site in sites
            for each in (*site.chosen, *site.rule_sets)
            for finding in each.findings
        ),
        *(finding for each in groups for finding in _findings(each, directory, removed)),
        *unmatched_selectors(files, lambda _, scope: scope not in partly_seen),
    ]
    members = [*directory.tagged.values(), *directory.written.values()]
    return PlanReport(
        list(dict.fromkeys(findings)),
        [each for each in groups if files.has(each.manifest.key) or each.action != "none"],
        ", ".join(dict.fromkeys([await site.account.id() for site in sites])),
        ", ".join(dict.fromkeys(site.account.region for site in sites)),
        {each.group_id: each.key for each in members if each.group_id},
        [each for site in sites for each in site.deletions],
        sorted(key for key in removed if key.kind in (SET_KIND, CLASS_KIND)),
        interfaces,
    )


def _directory(sites: Sequence[Site]) -> FileDirectory:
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
    site: Site,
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
    index = LabelIndex((key, each.labels) for key, each in directory.written.items())
    snapshots = []
    for each in chosen:
        _, request, choice, _ = each
        live = (
            rules[choice.group.id]
            if choice.group
            else rules_of_new_group(await account.is_dual_stack(choice.vpc_id))
        )
        peers = await known.of(each, live, directory.narrowed(index, request.resource), tagged)
        snapshot = Snapshot(request, choice, peers, files.now, await account.id(), live)
        snapshots.append(replace(snapshot, knows_status="status" in each.manifest.source.body))
    plans = plan_together(files, snapshots)
    leaving = [e for e in site.deletions if e.request.rule_owner and e.action == "delete"]
    former = await plan_former_targets(
        account, [*plans, *(plan_of_deleted(e.request) for e in leaving)]
    )
    for deletion in leaving:
        deletion.leaves = former.get(deletion.manifest.key, ())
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


async def _interfaces(site: Site, groups: Sequence[PlannedGroup]) -> dict[str, int | None]:
    """How many are in each group that loses traffic. None if that may not be read."""
    plans = [plan for each in groups for plan in (each.plan, *each.former)]
    plans += [plan for each in site.deletions for plan in each.leaves]
    ids = {group.id for each in plans if (group := each.snapshot.choice.group) and each.losses}
    ids |= {each.group.id for each in site.deletions if each.group and each.action == "delete"}
    found = await site.account.interfaces_by_group(sorted(ids))
    return {e: len(found.get(e, ())) if site.account.may_read_interfaces else None for e in ids}


def _findings(
    group: PlannedGroup, directory: FileDirectory, removed: Set[Key]
) -> Iterator[Finding]:
    source, plan = group.manifest.source, group.plan
    keys = {
        each.path: each.peer.key(group.manifest.key)
        for each in group.manifest.declared.rules
        if isinstance(each.peer, ObjectRef | AddressSetRef)
    }
    for each in plan.desired.unresolved:
        if (key := keys.get(each.path)) and key in removed and not each.reason.stalled:
            message = f"this change deletes the {key.kind} {key}: remove the reference too"
            yield source.warning(SpecWarning(Code.REFERENCE_DELETED, each.path, message))
        else:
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
