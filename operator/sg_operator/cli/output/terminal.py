"""Text for a person at a terminal: progress, warnings, counts and escaping."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_ERASE_LINE = "\r\x1b[K"


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """One line on standard error that says what is being done, if that is a terminal."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(_ERASE_LINE + text, err=True, nl=False)

    try:
        yield show
    finally:
        show("")


def warn(text: str) -> None:
    click.secho(printable(f"warning: {text}"), fg="yellow", err=True)


def printable(text: str) -> str:
    """Escapes line breaks and control characters, which could otherwise steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else plural(noun)}"
