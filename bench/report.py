"""The benchmark's results, as a Markdown table that also reads well in a terminal.

    print(table([Row("Delete, calls per group", "at most 2", "1.1", "4.0", met=True)]))

Cells are shown as given, so they carry their own units. None leaves a cell empty: `opentofu` when
there is nothing to compare with, `met` when the row has no target.
"""

from typing import NamedTuple

_HEADINGS = ("Measure", "Target", "sg-operator", "OpenTofu", "Met")


class Row(NamedTuple):
    label: str
    target: str | None
    ours: str
    opentofu: str | None = None
    met: bool | None = None


def table(rows):
    lines = [_HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _cells(row):
    verdict = {True: "yes", False: "**NO**", None: None}[row.met]
    values = row.label, row.target, row.ours, row.opentofu, verdict
    return ["" if value is None else str(value).replace("|", r"\|") for value in values]
