"""The `sg-operator` command."""

import click

from sg_operator.cli.commands.doctor import doctor
from sg_operator.cli.commands.export import export
from sg_operator.cli.commands.graph import graph
from sg_operator.cli.commands.iam_policy import iam_policy
from sg_operator.cli.commands.orphans import orphans
from sg_operator.cli.commands.plan import plan
from sg_operator.cli.commands.run import run
from sg_operator.cli.commands.validate import validate


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="sg-operator")
def main() -> None:
    """Manage AWS EC2 security groups from Kubernetes."""


main.add_command(run)
main.add_command(validate)
main.add_command(plan)
main.add_command(export)
main.add_command(graph)
main.add_command(orphans)
main.add_command(iam_policy)
main.add_command(doctor)
