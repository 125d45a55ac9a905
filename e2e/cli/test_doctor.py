import json

import pytest

from e2e.support.chart import container, render
from e2e.support.commands import sg_operator
from tests.support.builders.specs import ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]
pytestmark = pytest.mark.strict_ec2


@pytest.fixture
def doctor(cluster, ec2):
    def run(*options, name="local", **variables):
        result = sg_operator(cluster, ec2, "doctor", "--cluster-name", name, *options, **variables)
        verdicts = {line[6:].split(": ")[0]: line for line in result.stdout.splitlines()}
        assert "Traceback" not in result.stderr
        return result.returncode, verdicts

    return run


def test_it_tries_every_action_of_the_policy_and_changes_nothing(doctor, cluster, ec2, objects):
    objects.apply({"web": ingress(tcp(443))})
    objects.wait_for("Synced")
    before = ec2.faults.backend.groups()
    with ec2.faults.deny("RevokeSecurityGroupEgress"):
        code, verdicts = doctor()

    policy = sg_operator(cluster, ec2, "iam-policy", "--cluster-name", "local").stdout
    actions = {action for each in json.loads(policy)["Statement"] for action in each["Action"]}
    assert verdicts.keys() == actions - {"sts:GetCallerIdentity"} | {"CRD", "region", "credentials"}
    assert code == 1
    (failure,) = (line for line in verdicts.values() if not line.startswith("ok"))
    assert "ec2:RevokeSecurityGroupEgress: denied" in failure
    assert "sg-operator iam-policy --cluster-name local" in failure
    assert ec2.faults.backend.groups() == before


def test_in_the_pod_it_has_the_operators_settings(cluster, ec2):
    vpc_id = ec2.faults.backend.seed_vpc()
    pod = container(render(cluster, defaultVpcId=vpc_id, defaultTags={"team": "shop"}))
    variables, mark = {each["name"]: each["value"] for each in pod["env"]}, ec2.faults.mark()
    result = sg_operator(cluster, ec2, "doctor", **variables)
    assert result.returncode == 0, result.stdout
    calls = ec2.faults.calls("CreateSecurityGroup", since=mark)
    (create,) = (each for each in calls if "DryRun" in each.params)
    assert all(map(create.mentions, [vpc_id, "prod", "team", "shop"]))


def test_what_it_cannot_try_is_not_called_allowed(doctor):
    code, verdicts = doctor(name="new")
    assert code == 0
    assert verdicts["ec2:CreateSecurityGroup"].startswith("ok")
    assert verdicts["ec2:DeleteSecurityGroup"].startswith("skip")


def test_a_missing_region_does_not_hide_a_missing_cluster(doctor, tmp_path):
    code, verdicts = doctor(AWS_REGION="", KUBECONFIG=str(tmp_path / "none"))
    assert code == 1
    assert "set AWS_REGION" in verdicts["AWS"]
    assert "set KUBECONFIG" in verdicts["Kubernetes"]
