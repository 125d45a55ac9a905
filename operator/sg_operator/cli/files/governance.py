"""What the classes in the files allow the objects in the files."""

from collections.abc import Iterator

from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.manifests import Manifest, Manifests
from sg_operator.cli.options import flag
from sg_operator.model.base.names import CLASS_KIND
from sg_operator.model.base.problem import Reason
from sg_operator.model.mistakes.warnings import Code, SpecWarning
from sg_operator.model.policy.permit import DEFAULT_CLASS, Permit
from sg_operator.model.rule import Peer, Rule

classes_flag = flag(
    "--classes",
    is_flag=True,
    help=f"Require a class for every object. It is implied by a {CLASS_KIND} in the files.",
)


def permit_of(found: Manifests, manifest: Manifest, required: bool) -> Permit:
    if not (required or found.classes):
        return Permit()
    name, namespace = manifest.resource.class_name or DEFAULT_CLASS, manifest.key.namespace
    if (policy := found.classes.get(name)) is None:
        return Permit(ban=f"the files have no class {name}: add it, or set spec.className")
    if namespace not in found.namespace_labels:
        return Permit(policy)
    return Permit.under(name, policy, namespace, found.namespace_labels[namespace])


def doubts(found: Manifests, manifest: Manifest, permit: Permit) -> Iterator[Finding]:
    """Warnings about what cannot be checked, because the files lack a class or a Namespace."""
    warn, namespace = manifest.source.warning, manifest.key.namespace
    if manifest.resource.class_name and permit == Permit():
        message = f"not checked: add the {CLASS_KIND} to the files"
        yield warn(SpecWarning(Code.CLASS_NOT_CHECKED, "spec.className", message))
    if permit.policy and permit.policy.namespaces and namespace not in found.namespace_labels:
        message = f"not checked against the class {permit.policy.name}: add the Namespace"
        message += f" {namespace} to the files"
        yield warn(SpecWarning(Code.NAMESPACE_NOT_CHECKED, "metadata.namespace", message))


def violations(manifest: Manifest, permit: Permit) -> Iterator[Finding]:
    """The violations of the object's class that show without reading EC2."""
    declared = manifest.declared
    causes = [("spec.className", permit.ban)]
    if not permit.ban:
        causes = [("spec.vpcID", permit.in_vpc(declared.vpc_id).ban if declared.vpc_id else None)]
        causes.append(("spec.adopt", permit.adoption_ban if declared.adopt else None))
    for each in declared.rules:
        rule = Rule(each.traffic, each.peer) if isinstance(each.peer, Peer) else None
        if rule and (objection := permit.objection(rule)):
            causes.append((each.path, f"{objection}, so not {rule}"))
    for path, cause in causes:
        if cause:
            yield manifest.source.error(path, f"{Reason.POLICY_VIOLATION}: {cause}")
