"""`sg-operator audit`"""

import re
from dataclasses import replace
from typing import Any

import click

from sg_operator.analysis.audit import findings
from sg_operator.analysis.audit.findings import Kind, Limits
from sg_operator.cli.forecasting import CommandWithBase
from sg_operator.cli.output.audit import AuditReport, as_json, as_markdown, as_text
from sg_operator.cli.queries.reads import proposal_if_any, proposal_options, reads_after
from sg_operator.cli.queries.region import read_region
from sg_operator.cli.remote.account import Account, read_live
from sg_operator.cli.remote.selection import Selection, selection_options

_FORMS = {"text": as_text, "json": as_json, "markdown": as_markdown}


def _ports(text: str) -> frozenset[int]:
    """Parse a list of ports such as 80,443."""
    words = text.replace(",", " ").split()
    if not all(re.fullmatch("[0-9]{1,5}", word) and int(word) <= 65535 for word in words):
        raise ValueError(f'"{text}" is not a list of ports, such as 80,443')
    return frozenset(map(int, words))


@click.command(cls=CommandWithBase)
@selection_options
@click.option(
    "--allowed-ports",
    default="80,443",
    show_default=True,
    type=_ports,
    metavar="PORT,PORT",
    help="The ports that may be open to the internet.",
)
@click.option(
    "--fail-on",
    multiple=True,
    type=click.Choice([kind.value for kind in Kind]),
    help="Exit with 2 if there is a finding of this kind. Repeatable.",
)
@click.option(
    "-o",
    "--output",
    default="text",
    show_default=True,
    type=click.Choice(list(_FORMS)),
    help="The form of the findings.",
)
@proposal_options
def audit(
    allowed_ports: frozenset[int],
    rule_quota: int,
    fail_on: tuple[str, ...],
    output: str,
    **flags: Any,
) -> None:
    """List what is risky, unused or needless in security groups.

    It only reads, and judges the whole region unless flags choose groups. With -f, it judges EC2
    as it would be after applying the manifests.

    Exits with 2 for a finding that --fail-on names, with 1 for an error or if such a kind could not
    be checked, and otherwise with 0.

    \b
    Examples:
      sg-operator audit --vpc-id vpc-0123456789abcdef0
      sg-operator audit --cluster-name prod -f groups/ --fail-on open-to-internet -o markdown
    """
    selection = Selection(flags.pop("vpc_ids"), flags.pop("group_ids"), flags.pop("tags"))
    proposal = proposal_if_any(**flags)

    async def job(account: Account) -> AuditReport:
        reads = await reads_after(proposal, account, rule_quota)
        firewall, judged, unchecked = await read_region(reads, selection)
        if proposal:  # so that an entry and its rule expire by one clock
            firewall = replace(firewall, now=proposal.files.now)
        found = findings.audit(firewall, judged, Limits(allowed_ports, rule_quota))
        return AuditReport(found, len(judged), await account.id(), account.region, unchecked)

    report = read_live(job)
    click.echo(_FORMS[output](report))
    if any(finding.kind in fail_on for finding in report.findings):
        raise click.exceptions.Exit(2)
    for kind in (kind for kind in report.unchecked if kind in fail_on):
        raise click.ClickException(f"--fail-on {kind} cannot pass. {report.unchecked[kind]}")
