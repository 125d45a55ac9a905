"""Markdown for a pull request."""

import re
from collections.abc import Iterable

from sg_operator.cli.output.terminal import printable


def fenced(language: str, lines: Iterable[str]) -> str:
    """A code block that no line can close."""
    body = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"
