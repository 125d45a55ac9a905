"""Gather what the planner needs to choose each manifest's group."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.governance import doubts, permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, ProblemError, Reason
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.choose import Action, Choice, Found, choose_group, kept_out, search_for
from sg_operator.model.group.refusals import only_one
from sg_operator.model.group.request import Request
from sg_operator.model.group.tags import NAME
from sg_operator.model.live import LiveGroup
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.policy.permit import Permit
from sg_operator.model.stored.status import Status


class Chosen(NamedTuple):
    manifest: Manifest
    request: Request
    choice: Choice
    findings: Sequence[Finding]

    @property
    def id_as_peer(self) -> str | None:
        """What others refer to. The object's name stands in for an ID that is yet to be given."""
        if self.choice.group:
            return self.choice.group.id
        creates = self.choice.action is Action.CREATE and not self.request.only_observes
        return str(self.manifest.key) if creates else None

    def refused(self, *errors: Finding) -> "Chosen":
        group = self.choice.group if self.choice.owns_group else None
        choice = replace(self.choice, action=Action.REFUSE, group=group)
        return self._replace(choice=choice, findings=[*self.findings, *errors])


async def choose_groups(
    files: Manifests,
    manifests: Sequence[Manifest],
    settings: Settings,
    account: Account,
    owned: Mapping[Key, Sequence[LiveGroup]],
    earlier_tags: Mapping[Key, Collection[str]],
) -> list[Chosen]:
    """`earlier_tags` has the keys that the base made the operator set."""
    adoptions = (each.declared.adopt for each in manifests if each.key not in owned)
    by_id = await account.groups_by_id({a.group_id for a in adoptions if a and a.group_id})
    chosen = []
    for manifest in manifests:
        permit = permit_of(files, manifest, settings.classes)
        request = Request(
            manifest.resource, replace(settings, classes=True), account.region, permit, files.now
        )
        try:
            if (status := manifest.reported_status) and (problem := kept_out(permit, status)):
                raise ProblemError(problem)
            found = Found(only_one(owned.get(manifest.key, ())))
            found = await _gather(request, found, files, account, by_id)
            choice = _with_written_status(choose_group(request, Status(), found), request)
            choice = _with_earlier_tags(choice, earlier_tags.get(manifest.key, ()))
        except ProblemError as error:
            choice = Choice.refusal(Status(), error.problem)
        warnings = map(manifest.source.warning, await _vpc_doubts(request, choice, files, account))
        errors = list(refusals_of(manifest, request, choice))
        unchecked = [] if errors else doubts(files, manifest, permit)
        each = Chosen(manifest, request, choice, [*unchecked, *warnings])
        chosen.append(each.refused(*errors) if errors else each)
    return _without_rivals(chosen)


async def _gather(
    request: Request,
    found: Found,
    files: Manifests,
    account: Account,
    by_id: Mapping[str, LiveGroup],
) -> Found:
    declared = request.declared
    if declared.vpc_ref:
        key = declared.vpc_ref.key(request.resource.key)
        unknown = Problem(
            Reason.REFERENCE_NOT_FOUND,
            f"The files do not give the ID of the VPC {key}. Add that object with its status:"
            f" kubectl get vpcs.ec2.services.k8s.aws -n {key.namespace} {key.name} -o yaml",
        )
        found = replace(found, referenced_vpc=files.vpc_ids.get(key, unknown))
    if declared.vpc_tags:
        found = replace(found, referenced_vpc=declared.vpc_tags.among(await account.vpcs()))
    if found.own or not (search := search_for(request, Status(), found)):
        return found
    if search.group_id:
        return replace(found, candidate=by_id.get(search.group_id))
    vpc_id = search.vpc_id or request.settings.default_vpc_id or await account.default_vpc_id()
    neighbours = await account.groups_by_name(vpc_id) if vpc_id else {}
    return replace(found, default_vpc=vpc_id, candidate=neighbours.get(search.name.lower()))


def _with_written_status(choice: Choice, request: Request) -> Choice:
    """Only a status records which tags the operator set, and whether an adoption is unfinished."""
    written = request.resource.status
    if not (choice.group and choice.owns_group):
        return choice
    if written.id == choice.group.id:
        return replace(choice, status=written)
    # Enforcing gives every group a Name, so without one the adoption is surely unfinished.
    return replace(choice, status=Status()) if NAME in choice.group.tags else choice


def _with_earlier_tags(choice: Choice, keys: Collection[str]) -> Choice:
    if not (choice.group and choice.owns_group and keys):
        return choice
    managed = {*(choice.status.managed_tag_keys or ()), *(choice.group.tags.keys() & keys)}
    return replace(choice, status=choice.status.but(managed_tag_keys=sorted(managed)))


def refusals_of(manifest: Manifest, request: Request, choice: Choice) -> Iterator[Finding]:
    error = manifest.source.error
    if manifest.resource.class_name and request.permit == Permit():
        yield error("spec.className", "add the class to the files: it gives the account")
    yield from (error(each.path, each.message) for each in request.errors)
    vpc_field = "spec.vpcTags" if request.declared.vpc_tags else "spec.vpcRef"
    fields = {Reason.GROUP_NOT_FOUND: "spec.adopt.groupID", Reason.REFERENCE_NOT_FOUND: vpc_field}
    for reason, message, *_ in choice.problems if choice.action is Action.REFUSE else ():
        path = "spec.target" if request.rule_owner else fields.get(reason, "spec")
        yield error(path, f"{reason}: {message}")


async def _vpc_doubts(
    request: Request, choice: Choice, files: Manifests, account: Account
) -> list[SpecWarning]:
    reference, vpc_id = request.declared.vpc_ref, choice.vpc_id
    if choice.action is Action.CREATE and not await account.groups_by_name(vpc_id):
        # Every VPC has a default group, and only a shared VPC hides it.
        message = f"EC2 shows no group in {vpc_id}: check the ID and the region"
        return [SpecWarning(Code.VPC_NOT_CHECKED, "spec.vpcID", message)]
    if vpc_id and reference and reference.key(request.resource.key) not in files.vpc_ids:
        message = f"not in the files, so taken to mean {vpc_id}: add it, with its status"
        return [SpecWarning(Code.VPC_NOT_CHECKED, "spec.vpcRef", message)]
    return []


def _without_rivals(chosen: Sequence[Chosen]) -> list[Chosen]:
    """If two objects would take the same group or name, refuse one, as the operator does."""
    claims: dict[tuple[str, str], Chosen] = {}
    result = {each.manifest.key: each for each in chosen}
    for each in sorted(chosen, key=lambda each: each.request.only_observes):
        manifest, request, choice, _ = each
        if choice.action is Action.REFUSE:
            continue
        claim, adopt = (choice.vpc_id, choice.name.lower()), manifest.declared.adopt
        if (rival := claims.get(claim)) is None:
            if not request.only_observes:
                claims[claim] = each
        elif not (request.only_observes and adopt and adopt.previous == rival.request.owner):
            message = (
                f"{Reason.OWNERSHIP_CONFLICT}: {rival.manifest.key} ({rival.manifest.source}) also"
                f' stands for "{choice.name}" in {choice.vpc_id}. Keep one object for each group.'
            )
            path = "spec.adopt" if adopt else "spec.name"
            result[manifest.key] = each.refused(manifest.source.error(path, message))
    return list(result.values())
