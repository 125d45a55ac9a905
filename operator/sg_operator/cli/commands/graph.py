"""`sg-operator graph`"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import click

from sg_operator.analysis.graph import (
    Candidate,
    Graph,
    NoSingleGroupError,
    around,
    find_group,
    on_port,
)
from sg_operator.cli.files.governance import permit_of
from sg_operator.cli.files.inputs import manifest_options, read_input, without_errors
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.output.diagrams import as_dot, as_json, as_mermaid
from sg_operator.cli.output.terminal import printable, warn
from sg_operator.cli.remote.account import Account
from sg_operator.cli.remote.live import read_live
from sg_operator.cli.remote.selection import Selection, selection_options
from sg_operator.forecast.objects import ManifestView
from sg_operator.gather.peers import read_directory
from sg_operator.gather.views import Freshness
from sg_operator.model.declared import GroupName, ObjectRef
from sg_operator.model.desired import Subject, qualified_name, resolve
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import Answer, Answers, Failure, GroupTags, Lookup, Match
from sg_operator.model.rule import Peer, PeerKind, Rule
from sg_operator.model.stored.status import Status

_FORMATS = {"mermaid": as_mermaid, "dot": as_dot, "json": as_json}


@click.command()
@manifest_options
@selection_options
@click.option(
    "--around",
    "centre",
    metavar="GROUP",
    help="Only this group and its direct neighbours: an ID, a name or an object's namespace/name.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Only the rules that carry this TCP or UDP port.",
)
@click.option(
    "-o",
    "--output",
    type=click.Choice(list(_FORMATS)),
    default="mermaid",
    show_default=True,
    help="The diagram's language.",
)
def graph(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    namespace: str,
    centre: str | None,
    port: int | None,
    output: str,
    **flags: Any,
) -> None:
    """Draw who may reach whom, from manifests or live EC2.

    An arrow points the way that connections are opened: solid for an ingress rule of its target,
    dashed for an egress rule of its source. A connection needs both. It only reads, and with -f
    it needs no AWS.

    \b
    Examples:
      sg-operator graph -f groups/
      sg-operator graph --vpc-id vpc-0123456789abcdef0 -o dot | dot -Tsvg > groups.svg
      sg-operator graph --around shop/database --port 5432 -o json
    """
    paths, selection = [*files, *more_files], Selection(**flags)
    if (paths and selection) or not (paths or selection or centre is not None):
        raise click.UsageError("Give either -f PATH, or some of --vpc-id, --group-id and --tag.")
    try:
        if paths:
            given = without_errors(read_input(paths, namespace))
            drawn = _of_manifests(given)
            if centre is not None:
                centre = find_group(centre, _written_candidates(given, drawn), "the manifests")
        elif centre is not None:
            centre, drawn = read_live(partial(_near_in_ec2, centre, selection))
        else:
            drawn = read_live(partial(_selected_in_ec2, selection))
    except NoSingleGroupError as error:
        raise click.ClickException(printable(str(error))) from error
    if centre is not None:
        drawn = around(drawn, centre)
    if port is not None:
        drawn = on_port(drawn, port, keep=centre)
    click.echo(_FORMATS[output](drawn))


async def _selected_in_ec2(selection: Selection, account: Account) -> Graph:
    return await _of_ec2(await selection.groups(account), account)


async def _near_in_ec2(text: str, selection: Selection, account: Account) -> tuple[str, Graph]:
    """The selection only says where to look for the group. Its neighbours can be anywhere."""
    if selection:
        groups = await selection.groups(account)
    else:
        # EC2's filters mind case, and a miss needs the other names, so only an ID is filtered for.
        by_id = await account.read.visible_groups_by_id([text] if _is_id(text) else [])
        groups = [*by_id.values()] or await account.read.groups({})
    own = {each.id for each in await account.read.own(groups)}
    candidates = [_live_candidate(each, each.id in own) for each in groups]
    found = find_group(text, candidates, "the selection" if selection else account.region)
    centre = [each for each in groups if each.id == found]
    referrers = await account.read.groups_referring_to([found])
    return found, await _of_ec2([*centre, *referrers], account)


def _is_id(text: str) -> bool:
    return bool(re.fullmatch("sg-[0-9a-f]{8,17}", text))


def _live_candidate(group: LiveGroup, is_own: bool) -> Candidate:
    """Another account can give its group any tags, so they name no object of ours."""
    names = [group.name, str(group.owner.key)] if is_own and group.owner else [group.name]
    return Candidate(group.id, names, f"{group.id} ({', '.join(names)}, {group.vpc_id})")


def _written_candidates(given: Manifests, drawn: Graph) -> list[Candidate]:
    """The objects, and the groups that they only refer to."""
    objects = {
        _id_of(e): Candidate(_id_of(e), [str(e.key), e.key.name, e.declared.name or ""], str(e.key))
        for e in given.groups
    }
    groups = (each.id for each in drawn.nodes if each.kind in (PeerKind.GROUP, None))
    return [objects.get(each) or Candidate(each, [], each) for each in groups]


async def _of_ec2(subjects: Sequence[LiveGroup], account: Account) -> Graph:
    groups = {each.id: each for each in subjects}
    live = await account.read.rules_by_group(groups)
    rules = {group_id: [each.rule for each in its] for group_id, its in live.items()}
    peers = {peer.value for its in rules.values() for _, peer in its if peer.kind is PeerKind.GROUP}
    groups |= await account.read.visible_groups_by_id(peers - groups.keys())
    own = {each.id for each in await account.read.own(groups.values())}
    labels = {
        each.id: f"{each.name} ({each.id}{'' if each.id in own else f', account {each.account}'})"
        for each in groups.values()
    }
    return Graph.of(labels, rules)


def _of_manifests(given: Manifests) -> Graph:
    manifests = given.groups
    accounts = {each.key: _account_of(given, each) for each in (*manifests, *given.rule_sets)}
    objects = ManifestView(given.bundle)
    for each in manifests:
        objects.put(replace(each.resource, status=Status(id=_id_of(each))))
    one_namespace = len({each.key.namespace for each in manifests}) == 1

    @cache
    def ids_by_name(vpc: object, own_account: str | None) -> dict[str, str]:
        ids: dict[str, str] = {}
        for each in (each for each in manifests if _vpc_of(each) == vpc):
            account = accounts[each.key]
            other_account = None if account == own_account else account or "unknown"
            name = qualified_name(each.declared.name or "", other_account)
            ids.setdefault(name.lower(), _id_of(each))
        return ids

    labels = {_id_of(e): e.key.name if one_namespace else str(e.key) for e in manifests}
    rules: dict[str, list[Rule]] = {}
    for each in (*manifests, *given.rule_sets):
        host, group_id = _host_of(each, manifests) if each.declared.target else (each, _id_of(each))
        subject = Subject(each.key, group_id, host.declared.name or "", accounts[each.key])
        names = ids_by_name(_vpc_of(host), subject.account)
        nearby = read_directory(objects, Freshness(), each.resource, names)
        answers = {**_drawn_by_name(each, host, manifests), **given.sets_of(each)}
        desired = resolve(each.declared.rules, subject, nearby, answers, given.now)
        rules.setdefault(group_id, []).extend(found.rule for found in desired.rules)
        rules[group_id] += [missing.rule for missing in desired.unresolved]
        for path, missing in {missing.path: missing for missing in desired.unresolved}.items():
            absent = f"{missing.rule.peer.value} is not in the manifests"
            warn(f"{each.key}: {path}: {missing.cause if missing.reason.stalled else absent}")
    return Graph.of(labels, rules)


def _host_of(rule_set: Manifest, manifests: Sequence[Manifest]) -> tuple[Manifest, str]:
    """The manifest of a rule set's target and its ID, or else the rule set and a label."""
    target, vpc_id = rule_set.declared.target, rule_set.declared.vpc_id
    nearby = (each for each in manifests if each.declared.vpc_id == vpc_id)
    label, found = str(target), list[Manifest]()
    match target:
        case Peer(_, label):
            found = [each for each in manifests if _id_of(each) == label]
        case ObjectRef():
            label = str(key := target.key(rule_set.key))
            found = [each for each in manifests if each.key == key]
        case GroupName(name):
            found = [each for each in nearby if (each.declared.name or "").lower() == name.lower()]
        case GroupTags():
            found = [each for each in nearby if target.matches(each.declared.tags)]
    return (found[0], _id_of(found[0])) if len(found) == 1 else (rule_set, label)


def _drawn_by_name(manifest: Manifest, host: Manifest, manifests: Sequence[Manifest]) -> Answers:
    """Without EC2, a lookup is a node of its own, unless it finds one of the manifests."""
    answers: dict[Lookup, Answer] = {}
    for each in manifest.declared.lookups:
        answers[each] = [Match(Peer(PeerKind.GROUP, str(each)))]
        if isinstance(each, GroupTags):
            nearby = (other for other in manifests if _vpc_of(other) == _vpc_of(host))
            found = each.among({_id_of(other): other.declared.tags for other in nearby})
            answers[each] = answers[each] if isinstance(found, Failure) else found
    return answers


def _account_of(given: Manifests, manifest: Manifest) -> str | None:
    """Only the role of a class names an account in the files."""
    policy = permit_of(given, manifest, required=False).policy
    return policy.role.account if policy and policy.role else None


def _vpc_of(manifest: Manifest) -> object:
    return manifest.declared.vpc_id, manifest.declared.vpc_ref, manifest.declared.vpc_tags


def _id_of(manifest: Manifest) -> str:
    """The real ID where it is written, so that a literal groupID finds the same node."""
    adopt = manifest.declared.adopt
    return (adopt.group_id if adopt else None) or str(manifest.key)
