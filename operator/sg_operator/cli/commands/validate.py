"""`sg-operator validate`"""

import click

from sg_operator.cli.files import governance, inputs
from sg_operator.cli.files.governance import unmatched_among_neighbours
from sg_operator.cli.options import ExitOneCommand
from sg_operator.cli.output.text import counted
from sg_operator.cli.settings import PLAN_SETTINGS
from sg_operator.model.base.names import KIND
from sg_operator.model.stored.kinds import KINDS


@click.command(cls=ExitOneCommand)
@inputs.manifest_options
@PLAN_SETTINGS["classes"]()
@inputs.strict_flag
def validate(
    files: tuple[str, ...], more_files: tuple[str, ...], namespace: str, classes: bool, strict: bool
) -> None:
    """Check manifests, with no cluster and no AWS.

    Accepts and refuses what the API server and the operator do, and gives the file, line and
    field of each fault. Classes in the files are enforced, and other kinds skipped.
    Exits with 0 if all is valid, else 1. Warnings fail it only with --strict.

    \b
    Examples:
      sg-operator validate -f groups/
      helm template shop ./chart | sg-operator validate -f -
    """
    found = inputs.read_input([*files, *more_files], namespace)
    manifests = [] if found.errors else [*found.groups, *found.rule_sets]
    found.findings += unmatched_among_neighbours(found) if manifests else ()
    for manifest in manifests:
        permit = governance.permit_of(found, manifest, classes)
        found.findings += governance.unchecked_class(found, manifest, classes)
        for check in (governance.unchecked_sets, governance.violations):
            found.findings += check(found, manifest, permit)
    inputs.without_errors(found)
    if strict:
        inputs.refuse_warnings(found.findings)
    skipped = f" Skipped {counted(found.skipped, 'other object')}." if found.skipped else ""
    counts = {
        KINDS[kind].noun: len(objects) for kind, objects in found.objects.items() if kind != KIND
    }
    click.echo(f"{_tally({KIND: len(found.groups), **counts})}.{skipped}")


def _tally(counts: dict[str, int]) -> str:
    """The counts in words, such as "2 valid SecurityGroups, 1 AddressSet and 1 class".

    Absent kinds are left out.
    """
    present = [(count, noun) for noun, count in counts.items() if count]
    *most, last = (
        counted(count, noun if index else f"valid {noun}")
        for index, (count, noun) in enumerate(present)
    )
    return f"{', '.join(most)} and {last}" if most else last
