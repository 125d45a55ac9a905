"""Errors and warnings about manifests, each with its file, line and field."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import click

from sg_operator.cli.output.text import counted, printable
from sg_operator.model.mistakes.warnings import Code

_MAX_SHOWN = 100


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Finding(NamedTuple):
    severity: Severity
    file: str
    line: int | None
    field: str  # empty if it is about the file or the whole object
    message: str
    code: Code | None = None  # of a warning

    @property
    def place(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def __str__(self) -> str:
        text = ": ".join(filter(None, (self.place, self.severity, self.field, self.message)))
        return f"{text} [{self.code}]" if self.code else text


def errors_among(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.ERROR]


def warnings_among(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.WARNING]


def show_findings(findings: Sequence[Finding]) -> None:
    """Print the findings on standard error, errors last and never crowded out by warnings."""
    for severity, colour in ((Severity.WARNING, "yellow"), (Severity.ERROR, "red")):
        of_severity = [finding for finding in findings if finding.severity is severity]
        for finding in of_severity[:_MAX_SHOWN]:
            click.secho(printable(str(finding)), fg=colour, err=True)
        if hidden := len(of_severity[_MAX_SHOWN:]):
            click.echo(f"... and {counted(hidden, f'more {severity}')}", err=True)
