"""The flags and files of a command that forecasts: `plan`, `reach -f` and `audit -f`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import click

from sg_operator.analysis.flows.losses import LostFlow
from sg_operator.analysis.flows.records import Coverage, Extent
from sg_operator.cli.files.findings import Finding, errors_among
from sg_operator.cli.files.governance import unchecked_class, unmatched_selectors
from sg_operator.cli.files.inputs import read_base, read_input
from sg_operator.cli.files.manifests import Manifests
from sg_operator.cli.files.sources import Source
from sg_operator.cli.options import ExitOneCommand
from sg_operator.cli.remote.sources import is_unread, with_fetched_lists
from sg_operator.ec2.cloud import Cloud
from sg_operator.forecast.report import Forecast
from sg_operator.forecast.run import forecast
from sg_operator.model.base.key import Key
from sg_operator.model.base.settings import Settings
from sg_operator.model.declared import FieldError
from sg_operator.model.mistakes.warnings import Code, SpecWarning

_TAKE_PATHS = "--base", "--flow-logs"

base_flag = click.option(
    "--base",
    multiple=True,
    metavar="PATH...",
    help="The manifests before the change. An object that only they have is planned as deleted.",
)


class CommandWithBase(ExitOneCommand):
    """A command whose --base and --flow-logs take several paths."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give those options every path that follows them. click would give all but one to -f."""
        spread: list[str] = []
        option = None
        for word in args:
            if word.startswith("-") and word != "-":
                option = name if (name := word.partition("=")[0]) in _TAKE_PATHS else None
            elif option and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


class Observed(NamedTuple):
    """What flow logs say of a plan."""

    extent: Extent
    unknown: Mapping[str, int]  # the number of records of each interface that does not exist
    lost: Mapping[Key, Sequence[LostFlow]]
    coverage: Mapping[Key, Mapping[str, Coverage]]  # of each group in which an object removes rules


@dataclass(frozen=True)
class PlanReport(Forecast):
    """A forecast, with its notes traced to files and lines."""

    findings: Sequence[Finding] = ()
    sources: Mapping[Key, Source] = field(default_factory=dict)
    observed: Observed | None = None

    @property
    def exit_code(self) -> int:
        """1 for an error, 2 for changes, and 0 for none."""
        return 1 if errors_among(self.findings) else 2 if self.has_changes else 0


class Proposal(NamedTuple):
    """A change of manifests, and the settings of the operator that would get it."""

    files: Manifests
    base: Manifests
    settings: Settings

    @classmethod
    def read(
        cls,
        files: tuple[str, ...],
        more_files: tuple[str, ...],
        base: tuple[str, ...],
        namespace: str,
        **settings: Any,
    ) -> "Proposal":
        """Read the files of -f and --base. The remaining flags are the operator's settings."""
        if "-" in base and "-" in (*files, *more_files):
            raise click.UsageError("Only one of -f and --base can be standard input.")
        found = read_input([*files, *more_files], namespace)
        return cls(found, read_base(base, namespace, found), Settings(**settings))

    async def report(self, cloud: Cloud, quota: int, *, with_applied: bool = True) -> PlanReport:
        """Forecast the change against EC2, and trace each of its notes to a file and a line."""
        files, settings = self.files, self.settings
        head, base = await with_fetched_lists(settings, files.bundle, self.base.bundle)
        result = await forecast(
            head, base, settings, cloud, quota, files.now, with_applied=with_applied
        )
        sources = self.base.sources | files.sources
        refused = {key for key, note in result.notes if isinstance(note, FieldError)}
        manifests = (
            manifest
            for manifest in (*files.groups, *files.rule_sets)
            if manifest.key not in refused
        )
        partly_seen = {key.namespace for key in result.unseen}
        findings = [
            *files.findings,
            *(
                doubt
                for manifest in manifests
                for doubt in unchecked_class(files, manifest, settings.classes)
            ),
            *(
                sources[key].error(note.path, note.message)
                if isinstance(note, FieldError)
                else sources[key].warning(note)
                for key, note in result.notes
            ),
            *(
                sources[key].warning(
                    SpecWarning(Code.ADDRESS_SET_NOT_CHECKED, "spec.source", resource.why_unread)
                )
                for key, resource in head.objects.items()
                if is_unread(resource)
            ),
            *unmatched_selectors(files, lambda _, scope: scope not in partly_seen),
        ]
        return PlanReport(**vars(result), findings=list(dict.fromkeys(findings)), sources=sources)
