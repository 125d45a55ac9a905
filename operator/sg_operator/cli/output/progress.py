"""One line on standard error that says what is being done, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_ERASE_LINE = "\r\x1b[K"


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    def show(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(_ERASE_LINE + text, err=True, nl=False)

    try:
        yield show
    finally:
        show("")
