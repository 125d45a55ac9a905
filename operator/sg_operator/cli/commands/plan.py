"""`sg-operator plan`"""

from typing import Any

import click

from sg_operator.analysis.flows.records import FlowLogs
from sg_operator.cli import options
from sg_operator.cli.files.findings import show_findings, strict_failures
from sg_operator.cli.files.inputs import (
    manifest_options,
    refuse_warnings,
    strict_flag,
)
from sg_operator.cli.forecasting import CommandWithBase, PlanReport, Proposal, base_flag
from sg_operator.cli.output.plan_json import as_json
from sg_operator.cli.output.plan_text import as_markdown, as_text, findings_to_show
from sg_operator.cli.queries.flows import flow_logs_at, flow_logs_flag
from sg_operator.cli.queries.observed import with_lost_flows
from sg_operator.cli.remote.account import Account, read_live
from sg_operator.cli.settings import plan_settings


@click.command(cls=CommandWithBase)
@manifest_options
@base_flag
@plan_settings()
@strict_flag
@flow_logs_flag
@options.output_flag(["text", "json", "markdown"], "The form of the plan.")
@click.option(
    "-v",
    "--verbose",
    is_flag=True,
    help="Also list what does not change, and fold nothing.",
)
@options.rule_quota_flag
def plan(
    output: str,
    rule_quota: int,
    strict: bool,
    verbose: bool,
    flow_logs: tuple[str, ...],
    **flags: Any,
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
    proposal = Proposal.read(**flags)

    async def job(account: Account, logs: FlowLogs | None) -> PlanReport:
        report = await proposal.report(account.cloud, rule_quota, with_applied=bool(logs))
        return await with_lost_flows(report, logs, account) if logs else report

    if proposal.files.can_be_planned:
        with flow_logs_at(flow_logs) as logs:
            result = read_live(lambda account: job(account, logs))
    else:
        result = PlanReport(findings=proposal.files.findings)
    show_findings(findings_to_show(result, verbose))
    if output == "json":
        click.echo(as_json(result, failed=strict and bool(strict_failures(result.findings))))
    else:
        click.echo((as_markdown if output == "markdown" else as_text)(result, verbose))
    if strict:
        refuse_warnings(result.findings)
    raise click.exceptions.Exit(result.exit_code)
