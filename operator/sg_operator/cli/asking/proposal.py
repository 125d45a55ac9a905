"""The flags that put manifests into a question, and what those would make of EC2."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import click
from more_itertools import map_reduce

from sg_operator.analysis.firewall import Applied, after_plans
from sg_operator.cli import options
from sg_operator.cli.files.findings import errors_among, show_findings
from sg_operator.cli.files.governance import classes_flag
from sg_operator.cli.files.inputs import read_input, without_errors
from sg_operator.cli.files.manifests import Manifests
from sg_operator.cli.options import Command
from sg_operator.cli.output.terminal import counted
from sg_operator.cli.planning.files import plan_files
from sg_operator.cli.remote.account import Account
from sg_operator.model.base.settings import Settings
from sg_operator.model.group.plan import GroupPlan
from sg_operator.model.live import LiveGroup


def proposal_options(command: Command) -> Command:
    """Gives the command the arguments of `Proposal.read`, but for the manifests' own flags."""
    for option in (
        classes_flag,
        options.default_tags_flag(help="With -f, the operator's --default-tags."),
        options.default_vpc_flag(help="With -f, the operator's --default-vpc-id."),
        options.cluster_name_flag(
            required=False, help="The operator's --cluster-name. -f needs it."
        ),
    ):
        command = option(command)
    return command


class Proposal(NamedTuple):
    files: Manifests
    settings: Settings

    @classmethod
    def read(
        cls, files: tuple[str, ...], more_files: tuple[str, ...], namespace: str, **settings: Any
    ) -> "Proposal | None":
        if more_files and not files:
            raise click.UsageError(f'Unexpected argument "{more_files[0]}". Give files with -f.')
        if not files:
            return None
        if not settings["cluster_name"]:
            raise click.UsageError(
                "-f needs --cluster-name, by which the objects' groups are found."
            )
        found = read_input([*files, *more_files], namespace)
        return cls(without_errors(found) if found.errors else found, Settings(**settings))

    async def applied(self, account: Account, quota: int) -> Mapping[str, Applied]:
        """By group ID. An object's namespace/name stands for an ID that is yet to be given."""
        report = await plan_files(self.files, Manifests(), self.settings, account, quota)
        show_findings(report.findings)
        if errors := errors_among(report.findings):
            raise click.ClickException(f"{counted(len(errors), 'error')} in the manifests.")
        here = await account.id(), account.region
        plans = [
            plan
            for each in report.groups
            for plan in (each.plan, *each.former)
            if (plan.snapshot.account, plan.snapshot.request.region) == here
            and (plan.snapshot.choice.group or not each.only_observes)
        ]
        return {
            group_id: after_plans(_group_of(its[0]), its)
            for group_id, its in map_reduce(plans, lambda each: _group_of(each).id).items()
        }


def _group_of(plan: GroupPlan) -> LiveGroup:
    choice, key = plan.snapshot.choice, plan.snapshot.request.resource.key
    new = LiveGroup(str(key), choice.name, "", choice.vpc_id, plan.snapshot.account, "", {})
    return choice.group or new
