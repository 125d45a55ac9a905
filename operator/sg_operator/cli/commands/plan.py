"""`sg-operator plan`"""

from typing import Any

import click

from sg_operator.cli import options
from sg_operator.cli.files.findings import show_findings, warnings_among
from sg_operator.cli.files.governance import classes_flag
from sg_operator.cli.files.inputs import (
    manifest_options,
    read_base,
    read_input,
    refuse_warnings,
    strict_flag,
)
from sg_operator.cli.output.plan_json import as_json
from sg_operator.cli.output.plan_text import as_markdown, as_text
from sg_operator.cli.planning.files import plan_files
from sg_operator.cli.planning.report import PlanReport
from sg_operator.cli.remote.live import read_live
from sg_operator.cli.usage import ExitOneCommand
from sg_operator.model.base.settings import Settings


class _PlanCommand(ExitOneCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Give --base every path that follows it. click would give all but one to -f."""
        spread: list[str] = []
        for each in args:
            is_path = each == "-" or not each.startswith("-")
            follows = spread[-2:-1] == ["--base"] or (spread and spread[-1].startswith("--base="))
            spread += ["--base", each] if is_path and follows else [each]
        return super().parse_args(ctx, spread)


@click.command(cls=_PlanCommand)
@options.cluster_name_flag(help="The operator's --cluster-name, by which its groups are found.")
@manifest_options
@click.option(
    "--base",
    multiple=True,
    metavar="PATH...",
    help="The manifests before the change. An object that only they have is planned as deleted.",
)
@classes_flag
@strict_flag
@click.option(
    "-o",
    "--output",
    default="text",
    show_default=True,
    type=click.Choice(["text", "json", "markdown"]),
    help="The form of the plan.",
)
@options.default_vpc_flag(help="The operator's --default-vpc-id.")
@options.default_tags_flag(help="The operator's --default-tags.")
@options.removal_budget_flag(help="The operator's --removal-budget, to see if the change trips it.")
@options.rule_quota_flag
def plan(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    base: tuple[str, ...],
    namespace: str,
    output: str,
    rule_quota: int,
    strict: bool,
    **settings: Any,
) -> None:
    """Show what applying manifests would change in EC2.

    Only reads, and needs no cluster. References resolve among the files, then by ownership tags.
    AWS is found the standard way: AWS_REGION, AWS_PROFILE and the SDK's credential chain.

    Exits with 0 for no changes, 2 for changes and 1 for an error, or with --strict for a warning.

    \b
    Examples:
      sg-operator plan --cluster-name prod -f groups/
      sg-operator plan --cluster-name prod -f groups/ --base ../main/groups/
      helm template shop ./chart | sg-operator plan --cluster-name prod -n shop -f - -o markdown
    """
    if "-" in base and "-" in (*files, *more_files):
        raise click.UsageError("Only one of -f and --base can be standard input.")
    found = read_input([*files, *more_files], namespace)
    before, budget = read_base(base, namespace, found), settings.pop("removal_budget")
    if found.errors:
        result = PlanReport(found.findings)
    else:
        # The planner gets no budget, so that it shows each cut as made.
        result = read_live(
            lambda aws: plan_files(found, before, Settings(**settings), aws, rule_quota)
        )
        result = result._replace(removal_budget=budget)
    show_findings(result.findings)
    if output == "json":
        click.echo(as_json(result, failed=strict and bool(warnings_among(result.findings))))
    else:
        click.echo(as_markdown(result) if output == "markdown" else as_text(result))
    if strict:
        refuse_warnings(result.findings)
    raise click.exceptions.Exit(result.exit_code)
