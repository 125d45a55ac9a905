from pathlib import Path

import pytest
from click.testing import CliRunner

from sg_operator.cli.main import main

EXAMPLES = sorted(Path(__file__).parents[2].glob("examples/*.yaml"))
WEB = """apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroup
metadata: {name: web}
spec:
  ingressRules:
    - ipProtocol: all
      ipRanges: [{cidrIP: 10.0.0.1/8}]
"""
OFFICE = """apiVersion: ec2.sg-operator.dev/v1alpha1
kind: AddressSet
metadata: {name: office}
spec: {addresses: [{cidr: 198.51.100.0/24}]}
"""
VISIT = """apiVersion: ec2.sg-operator.dev/v1alpha1
kind: SecurityGroupRuleSet
metadata: {name: visit}
spec: {target: {groupName: db}}
"""


def validate(*arguments, stdin=None):
    return CliRunner().invoke(main, ["validate", *map(str, arguments)], stdin)


def test_the_examples_are_valid_and_can_follow_one_flag():
    result = validate("-f", *EXAMPLES)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.endswith(" valid SecurityGroups.\n")


@pytest.mark.parametrize(
    ("documents", "summary"),
    [
        ([OFFICE], "1 valid AddressSet."),
        ([OFFICE, VISIT], "1 valid AddressSet and 1 SecurityGroupRuleSet."),
        ([VISIT, OFFICE, WEB], "1 valid SecurityGroup, 1 AddressSet and 1 SecurityGroupRuleSet."),
    ],
)
def test_the_summary_lists_only_the_kinds_that_were_found(documents, summary):
    result = validate("-f", "-", stdin="---\n".join(documents))
    assert (result.exit_code, result.stdout) == (0, f"{summary}\n")


def test_a_warning_is_shown_and_fails_nothing():
    result = validate("-f", "-", stdin=WEB)
    assert (result.exit_code, result.stdout) == (0, "1 valid SecurityGroup.\n")
    assert result.stderr.startswith(
        "<stdin>:7: warning: spec.ingressRules[0].ipRanges[0]: 10.0.0.1"
    )


def test_an_error_is_one_line_whatever_the_key_holds():
    result = validate("-f", "-", stdin=WEB + '  "a\\n\\e[2J": 1\n')
    error, total = result.stderr.splitlines()
    assert result.exit_code == 1
    assert error.startswith(r"<stdin>:8: error: spec.a\n\x1b[2J: unknown field")
    assert total == "Error: 1 error in the manifests."


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "-f PATH"),
        (["-f", "-"], "there is no SecurityGroup"),
        (["-f", "absent.yaml"], "absent.yaml: error: cannot read it"),
        (["-f", "-", "-n", "Shop"], "not a namespace"),
    ],
)
def test_input_that_gives_nothing_to_check_is_an_error(arguments, says):
    result = validate(*arguments, stdin="")
    assert result.exit_code == 1
    assert says in result.stderr
