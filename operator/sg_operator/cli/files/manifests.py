"""Sorts documents into objects by kind, and checks them without a cluster."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

from sg_operator.cli.files import envelope
from sg_operator.cli.files.documents import Items, YamlMapping, clashes_in
from sg_operator.cli.files.findings import Finding, Severity, errors_among
from sg_operator.cli.files.sources import Source, read_sources
from sg_operator.forecast.objects import Bundle, ManifestView
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import ACK_GROUP, API_VERSION, CLASS_KIND, GROUP, KIND
from sg_operator.model.declared import Declared, FieldError
from sg_operator.model.lookup import AddressSetRef, Answers
from sg_operator.model.mistakes.warnings import Code, SpecWarning, already_expired
from sg_operator.model.policy.class_policy import ClassPolicy
from sg_operator.model.spec.parse import unknown_keys
from sg_operator.model.spec.written import mapping_or_empty
from sg_operator.model.stored.kinds import KINDS, OwnKind
from sg_operator.model.stored.resource import Resource
from sg_operator.model.stored.with_rules import ResourceWithRules


class Manifest(NamedTuple):
    """A valid SecurityGroup or rule set."""

    resource: ResourceWithRules
    source: Source

    @property
    def key(self) -> Key:
        return self.resource.key

    @property
    def declared(self) -> Declared:
        return self.resource.declared


@dataclass
class Manifests:
    """All that was read from a set of files: the objects, and the errors and warnings."""

    groups: list[Manifest] = field(default_factory=list)  # in written order
    rule_sets: list[Manifest] = field(default_factory=list)
    # The valid objects of each of our kinds.
    objects: dict[str, dict[Key, Any]] = field(default_factory=lambda: {kind: {} for kind in KINDS})
    findings: list[Finding] = field(default_factory=list)
    vpc_ids: dict[Key, str] = field(default_factory=dict)  # of ACK VPC objects that have a status
    namespace_labels: dict[str, Mapping[str, str]] = field(default_factory=dict)
    refused: dict[Key, list[Finding]] = field(default_factory=dict)  # invalid objects' errors
    # Invalid objects that come with a status. A cluster has them, and the operator acts on them.
    stored: dict[Key, Resource] = field(default_factory=dict)
    sources: dict[Key, Source] = field(default_factory=dict)
    skipped: int = 0  # objects of other kinds
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def classes(self) -> dict[str, ClassPolicy]:
        """The policies of the valid classes, by name."""
        return {
            key.name: group_class.policy for key, group_class in self.objects[CLASS_KIND].items()
        }

    @cached_property
    def bundle(self) -> Bundle:
        """The objects that a cluster would have, in the form that a forecast takes."""
        valid = {
            key: resource for of_kind in self.objects.values() for key, resource in of_kind.items()
        }
        objects = valid | self.stored
        # Some generators write `status: {}`, which no object of a cluster has.
        with_status = {key for key in objects if self.sources[key].body.get("status")}
        return Bundle(objects, with_status, self.namespace_labels, self.vpc_ids)

    @cached_property
    def view(self) -> ManifestView:
        return ManifestView(self.bundle)

    @property
    def can_be_planned(self) -> bool:
        """True if every error is in an object that a cluster has all the same."""
        stored = {error for key in self.stored for error in self.refused.get(key, ())}
        return stored.issuperset(self.errors)

    def has(self, key: Key) -> bool:
        """Whether the files have this object, valid or not."""
        return key in self.objects[key.kind] or key in self.refused

    def sets_of(self, manifest: Manifest) -> Answers:
        """What the files say of the sets that an object names."""
        return {
            lookup: self.view.address_set(lookup.key(manifest.key))
            for lookup in manifest.declared.lookups
            if isinstance(lookup, AddressSetRef)
        }

    @property
    def errors(self) -> list[Finding]:
        return errors_among(self.findings)


def read_manifests(paths: Iterable[str], namespace: str = "default") -> Manifests:
    """Read and check files and folders, or standard input for `-`.

    Whatever is wrong with the input is in the result's findings.
    """
    reader = _Reader(namespace)
    found = reader.found
    for source in read_sources(paths, found.findings.append):
        if source.of_kustomize and any(_not_an_object_errors(source.body)):
            found.skipped += 1
        else:
            reader.add(source)
    found.findings = list(dict.fromkeys(found.findings))
    return found


class _Reader:
    """Collects documents into `found`, one at a time."""

    def __init__(self, namespace: str) -> None:
        self.found = Manifests()
        self._namespace = namespace

    def add(self, source: Source) -> None:
        """Take in one document, as its kind requires.

        This is the one place that tells kinds apart.
        """
        if errors := list(_not_an_object_errors(source.body)):
            return self._refuse(source, errors)
        api_version, kind = source.body["apiVersion"], source.body["kind"]
        group = api_version.rpartition("/")[0]
        if api_version == API_VERSION and kind in KINDS:
            self._refuse_clashes(source, deep=True)
            return self._add_own_object(KINDS[kind], source)
        # Two objects that lack a --- between them show as repeated keys, whatever their kinds.
        self._refuse_clashes(source, deep=False)
        if kind == "List" or (kind.endswith("List") and "items" in source.body):
            return self._add_list(source)
        if error := self._near_miss(api_version, kind):
            return self._refuse(source, [error])
        if kind in KINDS:
            message = f"skipped: this {kind} belongs to {group}, not to {GROUP}"
            remedy = f"write {API_VERSION} if it is meant for this operator"
            warning = SpecWarning(Code.OBJECT_SKIPPED, "apiVersion", f"{message}: {remedy}")
            self._warn(source, [warning])
        if (group, kind) == (ACK_GROUP, "VPC"):
            self._add_vpc(source.body)
        if (api_version, kind) == ("v1", "Namespace"):
            self._add_namespace(mapping_or_empty(source.body.get("metadata")))
        self.found.skipped += 1
        return None

    def _near_miss(self, api_version: str, kind: str) -> FieldError | None:
        """The error for an apiVersion or kind that seems meant for this operator, but is wrong."""
        group = api_version.rpartition("/")[0]
        if api_version == API_VERSION:
            meant = get_close_matches(kind[:100], KINDS, n=1) or sorted(KINDS)
            return FieldError("kind", f"unknown kind: write {' or '.join(meant)}")
        if group == ACK_GROUP and _resembles(kind, KIND):
            return FieldError(
                "apiVersion",
                f"this is ACK's object: write {API_VERSION}. If its group is live, first set ACK's"
                " object to retain and delete it, then adopt the group (see export --from-ack)",
            )
        ours = "sg-operator" in api_version.lower() or _resembles(group, GROUP)
        if ours or ("." not in group and any(_resembles(kind, own_kind) for own_kind in KINDS)):
            return FieldError("apiVersion", f"unknown API version: write {API_VERSION}")
        if api_version == "v1" and "list" in kind.lower():
            return FieldError("kind", "unknown kind: write List")
        return None

    def _add_list(self, source: Source) -> None:
        """Take in each item of a List."""
        self._refuse(source, unknown_keys(source.body, envelope.LIST_KEYS))
        items = source.body.get("items")
        if isinstance(items, Items):
            for line, item in zip(items.lines, items, strict=True):
                self.add(Source(source.file, line, item))
        elif items is not None:
            self._refuse(source, [FieldError("items", "write a list")])

    def _add_own_object(self, kind: OwnKind, source: Source) -> None:
        """Parse and check an object of one of our kinds, and file it as valid or refused."""
        written = source.body.get("metadata")
        errors = list(envelope.metadata_errors(written))
        written = mapping_or_empty(written)
        key = self._key(written if kind.namespaced else {"name": written.get("name")})
        metadata: dict[str, Any] = {
            "name": key.name if key else "",
            "namespace": key.namespace if key and kind.namespaced else "",
            **{
                field_name: envelope.strings(written.get(field_name))
                for field_name in ("labels", "annotations")
            },
        }
        if source.body.get("status") and not errors:  # it was taken from a cluster
            metadata["finalizers"] = written.get("finalizers") or []
            metadata["uid"] = str(written.get("uid") or "")  # which tells of a restore
        resource: Resource = kind.parse({**source.body, "metadata": metadata}, None)
        errors += dict.fromkeys((*resource.errors, *resource.refusals))
        if key and (first := self.found.sources.setdefault(resource.key, source)) is not source:
            name = str(resource.key).removeprefix("/")
            errors.append(FieldError("metadata.name", f"{name} is also at {first}: keep one"))
        earlier = len(self.found.findings)
        self._refuse(source, errors)
        if key and errors:
            self.found.refused.setdefault(resource.key, []).extend(self.found.findings[earlier:])
        past = (dated for dated in resource.dates.items() if dated[1] <= self.found.now)
        refused = {error.path for error in errors}
        warnings = (warning for warning in resource.warnings if warning.path not in refused)
        self._warn(source, [*warnings, *(already_expired(*dated) for dated in past)])
        is_only_invalid = set(errors) == {*resource.errors, *resource.refusals}
        if errors and is_only_invalid and resource.status.conditions:
            self.found.stored[resource.key] = resource
        if not (errors or any(clashes_in(source.body))):
            self.found.objects[kind.name][resource.key] = resource
            if isinstance(resource, ResourceWithRules):
                of_kind = self.found.groups if kind.name == KIND else self.found.rule_sets
                of_kind.append(Manifest(resource, source))

    def _add_namespace(self, metadata: Mapping[str, Any]) -> None:
        """Note a Namespace's labels, with the one that Kubernetes adds for its name."""
        if isinstance(name := metadata.get("name"), str):
            labels = envelope.strings(metadata.get("labels"))
            self.found.namespace_labels[name] = labels | {"kubernetes.io/metadata.name": name}

    def _add_vpc(self, body: YamlMapping) -> None:
        """Note the ID in the status of an ACK VPC object."""
        vpc_id = mapping_or_empty(body.get("status")).get("vpcID")
        if (key := self._key(mapping_or_empty(body.get("metadata")))) and isinstance(vpc_id, str):
            self.found.vpc_ids[key] = vpc_id

    def _key(self, metadata: Mapping[str, Any]) -> Key | None:
        """An object's key, in the default namespace if it names none. None if it is malformed."""
        namespace, name = metadata.get("namespace") or self._namespace, metadata.get("name")
        named = isinstance(namespace, str) and isinstance(name, str)
        return Key(namespace, str(name)) if named else None

    def _refuse(self, source: Source, errors: Iterable[FieldError]) -> None:
        """Add these errors to the findings, in the order of their lines."""
        findings = [source.error(error.path, error.message) for error in errors]
        self.found.findings += sorted(findings, key=lambda finding: finding.line or 0)

    def _warn(self, source: Source, warnings: Iterable[SpecWarning]) -> None:
        """Add these warnings to the findings, in the order of their lines."""
        findings = map(source.warning, warnings)
        self.found.findings += sorted(findings, key=lambda finding: finding.line or 0)

    def _refuse_clashes(self, source: Source, deep: bool) -> None:
        """Add an error for each repeated key: at any depth if `deep`, or else only at the top."""
        clashes = (
            clashes_in(source.body)
            if deep
            else ((clash.key, clash) for clash in source.body.clashes)
        )
        self.found.findings += (
            Finding(Severity.ERROR, source.file, clash.line, path, clash.message)
            for path, clash in clashes
        )


def _not_an_object_errors(body: object) -> Iterator[FieldError]:
    """The errors of a document that is no mapping, or lacks its apiVersion or kind."""
    if not isinstance(body, YamlMapping):
        remedy = "write `key: value` lines with apiVersion and kind; several go in a kind: List"
        yield FieldError("", f"not a Kubernetes object: {remedy}")
        return
    for key in ("apiVersion", "kind"):
        if not (isinstance(body.get(key), str) and body[key]):
            yield FieldError(key, "every object needs this field, as a string: check its spelling")


def _resembles(written: str, known: str) -> bool:
    """Whether `written` is so close to `known` that it is probably a misspelling of it."""
    return SequenceMatcher(None, written[:100].lower(), known.lower()).ratio() >= 0.88
