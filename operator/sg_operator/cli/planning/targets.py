"""Gather what the planner needs to choose each rule set's target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sg_operator.cli.files.governance import doubts, permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.planning.choices import Chosen, refusals_of
from sg_operator.cli.planning.peers import tags_once_applied
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import ProblemError
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import GroupName, ObjectRef
from sg_operator.model.group.choose import Action, Choice
from sg_operator.model.group.request import Request
from sg_operator.model.group.target import Host, choose_target, not_found
from sg_operator.model.live import LiveGroup
from sg_operator.model.lookup import Failure, GroupTags
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.rule import Peer
from sg_operator.model.stored.status import Status


async def choose_targets(
    files: Manifests,
    manifests: Sequence[Manifest],
    settings: Settings,
    account: Account,
    groups: Sequence[Chosen],
    owned: Mapping[Key, Sequence[LiveGroup]],
) -> list[Chosen]:
    if not manifests:
        return []
    named = (each.declared.target for each in manifests)
    by_id = await account.groups_by_id({e.value for e in named if isinstance(e, Peer)})
    hosts = _Hosts(account, await account.id(), groups, owned, by_id)
    chosen = []
    for manifest in manifests:
        permit = permit_of(files, manifest, settings.classes)
        request = Request(
            manifest.resource, replace(settings, classes=True), account.region, permit, files.now
        )
        findings = list(doubts(files, manifest, permit))
        try:
            host = await hosts.of(request)
            owner = host.group.owner
            if owner and not host.owner and owner.cluster == settings.cluster_name:
                message = (
                    f"not checked against {owner.key}, which owns the group: add it to the files"
                )
                warning = SpecWarning(Code.OWNER_NOT_CHECKED, "spec.target", message)
                findings.append(manifest.source.warning(warning))
                # The rest is planned as if that object were in this namespace, and so consented.
                host = Host(replace(host.group, tags={**host.group.tags, **request.owner.tags}))
            choice = choose_target(request, _status(request, host.group), host)
        except ProblemError as error:
            choice = Choice.refusal(Status(), error.problem)
        each = Chosen(manifest, request, choice, findings)
        errors = list(refusals_of(manifest, request, choice))
        chosen.append(each.refused(*errors) if errors else each)
    return chosen


def _status(request: Request, group: LiveGroup) -> Status:
    written = request.resource.status
    return written if written.id == group.id else Status()


class _Hosts:
    """The groups as they would be once the SecurityGroups in the files are applied."""

    def __init__(
        self,
        account: Account,
        account_id: str,
        groups: Sequence[Chosen],
        owned: Mapping[Key, Sequence[LiveGroup]],
        by_id: Mapping[str, LiveGroup],
    ) -> None:
        self._account, self._owned, self._by_id = account, owned, by_id
        self._of_files: dict[str, Host] = {}
        self._ids = {each.manifest.key: each.id_as_peer for each in groups}
        tags = tags_once_applied(groups)
        for each in groups:
            _, request, choice, _ = each
            if group_id := each.id_as_peer:
                new = LiveGroup(group_id, choice.name, "", choice.vpc_id, account_id, "", {})
                group = choice.group or new
                group = replace(group, tags=tags.get(choice.vpc_id, {}).get(group_id, group.tags))
                owns = group.owner == request.owner
                if owns or choice.action is not Action.REFUSE:
                    self._of_files[group_id] = Host(group, request if owns else None)

    async def of(self, request: Request) -> Host:
        target, cause = request.declared.target, "this account has no such group; correct it"
        name, group = str(target), None
        match target:
            case Peer(_, name):
                group = self._by_id.get(name)
            case ObjectRef():
                key = target.key(request.resource.key)
                if host := self._of_files.get(self._ids.get(key) or ""):
                    return host
                name, group = f"the group of {key}", next(iter(self._owned.get(key, ())), None)
                cause = "neither the files nor any ownership tags give it a group; add the object"
            case GroupName():
                nearby = (await self._in_vpc(request)).values()
                group = next((e for e in nearby if e.name.lower() == target.name.lower()), None)
            case GroupTags():
                groups = await self._in_vpc(request)
                answer = target.among({each.id: each.tags for each in groups.values()})
                if isinstance(answer, Failure):
                    raise ProblemError(not_found(name, answer.cause))
                group = groups[answer[0].peer.value]
        if group is None:
            raise ProblemError(not_found(name, cause))
        return self._of_files.get(group.id) or Host(group)

    async def _in_vpc(self, request: Request) -> dict[str, LiveGroup]:
        vpc_id = request.declared.vpc_id or request.permit.default_vpc_id
        vpc_id = vpc_id or request.settings.default_vpc_id or await self._account.default_vpc_id()
        live = (await self._account.groups_by_name(vpc_id)).values() if vpc_id else ()
        groups = [*live, *(each.group for each in self._of_files.values())]
        return {each.id: each for each in groups if each.vpc_id == vpc_id}
