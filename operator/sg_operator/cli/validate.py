"""`sg-operator validate`"""

import click

from sg_operator.cli.findings import counted
from sg_operator.cli.inputs import manifest_options, valid_input
from sg_operator.cli.usage import ExitOneCommand
from sg_operator.model.names import KIND


@click.command(cls=ExitOneCommand)
@manifest_options
def validate(files: tuple[str, ...], more_files: tuple[str, ...], namespace: str) -> None:
    """Check manifests, with no cluster and no AWS.

    Accepts and refuses what the API server and the operator do, and gives the file, line and
    field of each fault. Objects of other kinds are skipped. Exits with 0 if all is valid, else 1.

    \b
    Examples:
      sg-operator validate -f groups/
      helm template shop ./chart | sg-operator validate -f -
    """
    found = valid_input([*files, *more_files], namespace)
    skipped = f" Skipped {counted(found.skipped, 'other object')}." if found.skipped else ""
    click.echo(f"{counted(len(found.groups), f'valid {KIND}')}.{skipped}")
