"""Which group each manifest stands for: its own, one to adopt, or one to create."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.governance import doubts, permit_of
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.key import Key
from sg_operator.model.base.problem import Problem, ProblemError, Reason, some_of
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.identity import default_name, identity_mismatch, name_taken
from sg_operator.model.live import LiveGroup, Owner
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.policy.permit import Permit, violation

_FIELDS = {Reason.GROUP_NOT_FOUND: "spec.adopt.groupID", Reason.REFERENCE_NOT_FOUND: "spec.vpcRef"}


@dataclass(slots=True)
class Placement:
    manifest: Manifest
    owner: Owner
    observed: bool  # or paused
    permit: Permit
    group: LiveGroup | None = None  # None if it is yet to be created
    name: str = ""
    vpc_id: str = ""
    refused: bool = False  # the operator would not get as far as the rules
    findings: list[Finding] = field(default_factory=list)

    @property
    def id_as_peer(self) -> str | None:
        """What others refer to. The object's name stands in for an ID that is yet to be given."""
        if self.group and (self.group.owner == self.owner or not self.refused):
            return self.group.id
        return None if self.refused or self.observed else str(self.manifest.key)

    def refuse(self, path: str, message: str) -> None:
        self.refused = True
        self.findings.append(self.manifest.source.error(path, message))

    def warn(self, path: str, message: str, code: Code) -> None:
        self.findings.append(self.manifest.source.warning(SpecWarning(code, path, message)))


async def place(
    found: Manifests,
    manifests: Sequence[Manifest],
    settings: Settings,
    account: Account,
    owned: Mapping[Key, Sequence[LiveGroup]],
) -> list[Placement]:
    adoptions = (each.declared.adopt for each in manifests if each.key not in owned)
    named = await account.read.groups_by_id({a.group_id for a in adoptions if a and a.group_id})
    finder = _Finder(settings, account, owned, named, found.vpc_ids)
    placements = []
    for manifest in manifests:
        owner = Owner(settings.cluster_name, *manifest.key)
        permit = permit_of(found, manifest, settings.classes)
        placement = Placement(manifest, owner, manifest.handling.only_observes(settings), permit)
        if manifest.class_name and permit == Permit():
            placement.refuse("spec.className", "add the class to the files: it gives the account")
        else:
            placement.findings += doubts(found, manifest, permit)
        for error in manifest.handling.errors_in(account.region):
            placement.refuse(error.path, error.message)
        try:
            await finder.find(placement)
        except ProblemError as error:
            reason, message = error.problem.reason, error.problem.message
            placement.refuse(_FIELDS.get(reason, "spec"), f"{reason}: {message}")
        placements.append(placement)
    _refuse_rivals(placements)
    return placements


@dataclass(frozen=True, slots=True)
class _Finder:
    """Follows the operator's order: ownership tags, then adoption, then a free name."""

    settings: Settings
    account: Account
    owned: Mapping[Key, Sequence[LiveGroup]]
    named_by_id: Mapping[str, LiveGroup]
    vpc_ids: Mapping[Key, str]

    async def find(self, placement: Placement) -> None:
        declared, owner = placement.manifest.declared, placement.owner
        tagged, permit = self._tagged(owner.key), placement.permit
        if not tagged and (ban := permit.adoption_ban if declared.adopt else permit.ban):
            raise ProblemError(violation(ban))
        group = tagged or await self._untagged(placement)
        if not tagged and (ban := permit.in_vpc(group.vpc_id if group else placement.vpc_id).ban):
            raise ProblemError(violation(ban))
        if group is None:
            return
        placement.group, placement.name, placement.vpc_id = group, group.name, group.vpc_id
        conflict = declared.adopt.conflict(group.id, group.owner, owner) if declared.adopt else None
        if problem := conflict or identity_mismatch(declared, group):
            raise ProblemError(problem)
        if declared.vpc_ref is None:
            return
        vpc_id = self.vpc_ids.get(declared.vpc_ref.key(owner.key))
        if vpc_id is None:
            message = f"not in the files, so taken to mean {group.vpc_id}: add it, with its status"
            placement.warn("spec.vpcRef", message, Code.VPC_NOT_CHECKED)
        elif vpc_id != group.vpc_id:
            message = (
                f"spec.vpcRef gives {vpc_id}, but {group.id} is in {group.vpc_id}. EC2 cannot move"
                " a group: remove spec.vpcRef, or use a new object for a new group."
            )
            raise ProblemError(Problem(Reason.IMMUTABLE_FIELD_CHANGED, message))

    def _tagged(self, key: Key) -> LiveGroup | None:
        groups = self.owned.get(key, ())
        if len(groups) > 1:
            message = (
                f"Several groups carry this object's tags: {some_of(sorted(g.id for g in groups))}."
                " Remove the sg-operator.dev/ tags from all but one."
            )
            raise ProblemError(Problem(Reason.OWNERSHIP_CONFLICT, message))
        return groups[0] if groups else None

    async def _untagged(self, placement: Placement) -> LiveGroup | None:
        declared = placement.manifest.declared
        if declared.adopt and declared.adopt.group_id:
            if group := self.named_by_id.get(declared.adopt.group_id):
                return group
            raise ProblemError(declared.adopt.not_found(self.account.region))
        placement.name = declared.name or default_name(placement.owner)
        placement.vpc_id = await self._vpc_for(placement.manifest, placement.permit)
        neighbours = await self.account.groups_by_name(placement.vpc_id)
        if not neighbours:  # not even a default group, which only a shared VPC hides
            message = f"EC2 shows no group in {placement.vpc_id}: check the ID and the region"
            placement.warn("spec.vpcID", message, Code.VPC_NOT_CHECKED)
        namesake = neighbours.get(placement.name.lower())
        if namesake and not declared.adopt:
            raise ProblemError(name_taken(namesake))
        return namesake

    async def _vpc_for(self, manifest: Manifest, permit: Permit) -> str:
        declared = manifest.declared
        if declared.vpc_ref:
            if vpc_id := self.vpc_ids.get(key := declared.vpc_ref.key(manifest.key)):
                return vpc_id
            message = (
                f"The files do not give the ID of the VPC {key}. Add that object with its status:"
                f" kubectl get vpcs.ec2.services.k8s.aws -n {key.namespace} {key.name} -o yaml"
            )
            raise ProblemError(Problem(Reason.REFERENCE_NOT_FOUND, message))
        written = declared.vpc_id or permit.default_vpc_id or self.settings.default_vpc_id
        if vpc_id := written or await self.account.default_vpc_id():
            return vpc_id
        message = f"{self.account.region} has no default VPC. Set spec.vpcID or --default-vpc-id."
        raise ProblemError(Problem(Reason.AWS_ERROR, message))


def _refuse_rivals(placements: Sequence[Placement]) -> None:
    """Of two objects that would take one group or one name, the operator lets only one."""
    claims: dict[tuple[str, str], Placement] = {}
    for each in sorted(placements, key=lambda each: each.observed):
        if each.refused:
            continue
        claim = each.vpc_id, each.name.lower()
        adopt = each.manifest.declared.adopt
        if (rival := claims.get(claim)) is None:
            if not each.observed:
                claims[claim] = each
        elif not (each.observed and adopt and adopt.previous == rival.owner):
            each.refuse(
                "spec.adopt" if adopt else "spec.name",
                f"{Reason.OWNERSHIP_CONFLICT}: {rival.manifest.key} ({rival.manifest.source}) also"
                f' stands for "{each.name}" in {each.vpc_id}. Keep one object for each group.',
            )
