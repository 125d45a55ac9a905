"""Click ends a usage error with 2, which `plan` keeps for "there are changes"."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


class ExitOneCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exiting_with_one():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _exiting_with_one():
            return super().invoke(ctx)


@contextmanager
def _exiting_with_one() -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        error.show()
        raise click.exceptions.Exit(1) from error
