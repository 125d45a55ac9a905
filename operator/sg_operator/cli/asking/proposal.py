"""The flags that put manifests into a question, and what those would make of EC2."""

from typing import Any

import click

from sg_operator.cli import options
from sg_operator.cli.asking.reads import Reads
from sg_operator.cli.files.findings import errors_among, show_findings
from sg_operator.cli.files.inputs import manifest_options, without_errors
from sg_operator.cli.forecasting import Proposal, base_flag
from sg_operator.cli.options import Command
from sg_operator.cli.output.terminal import counted
from sg_operator.cli.remote.account import Account
from sg_operator.cli.settings import plan_settings


def proposal_options(command: Command) -> Command:
    """Give the command `rule_quota`, and the arguments of `proposal_if_any`."""
    with_settings = plan_settings(needs_cluster_name=False)(options.rule_quota_flag(command))
    return manifest_options(base_flag(with_settings))


def proposal_if_any(**flags: Any) -> Proposal | None:
    """None without -f."""
    if not flags["files"]:
        if unexpected := flags["more_files"]:
            raise click.UsageError(f'Unexpected argument "{unexpected[0]}". Give files with -f.')
        if flags["base"]:
            raise click.UsageError("--base needs the manifests after the change too, with -f.")
        return None
    if not flags["cluster_name"]:
        raise click.UsageError("-f needs --cluster-name, by which the objects' groups are found.")
    proposal = Proposal.read(**flags)
    if proposal.files.errors:
        without_errors(proposal.files)
    return proposal


async def reads_after(proposal: Proposal | None, account: Account, quota: int) -> Reads:
    """Reads that show the groups as the proposal would leave them."""
    if proposal is None:
        return Reads(account)
    report = await proposal.report(account.cloud, quota)
    show_findings(report.findings)
    if errors := errors_among(report.findings):
        raise click.ClickException(f"{counted(len(errors), 'error')} in the manifests.")
    applied = {group_id: group for group_id, group in report.applied.items() if group}
    return Reads(account, applied, report.applied.keys() - applied.keys())
