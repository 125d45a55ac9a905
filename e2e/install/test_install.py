"""The package works when it is installed away from the checkout, with no development tools."""

import os
import subprocess
import sys

import pytest

from e2e.stack.cluster import ROOT


def uv(*arguments, cwd):
    # The Makefile names the uv that it installed.
    subprocess.run([os.environ.get("UV", "uv"), *arguments], cwd=cwd, check=True)


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder / "dist", ROOT, cwd=folder)
    (built,) = (folder / "dist").glob("*.whl")
    return built


def last_commit(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_an_installed_operator_reconciles_an_example(
    source, tmp_path, cluster, ec2, own_operator, namespace
):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv, cwd=tmp_path)
    uv("pip", "install", "--python", venv, source(tmp_path), cwd=tmp_path)
    own_operator(executable=venv / "bin" / "sg-operator").start()

    scope = f"--namespace={namespace}"
    cluster.kubectl("apply", scope, "--filename", ROOT / "examples")
    cluster.kubectl("wait", scope, "--for=condition=Ready", "sg/database")

    group_id = cluster.get(scope, "sg/database")["status"]["id"]
    (group,) = ec2.client().describe_security_groups(GroupIds=[group_id])["SecurityGroups"]
    assert group["IpPermissionsEgress"] == []
    assert {
        (permission["FromPort"], peer["CidrIp"])
        for permission in group["IpPermissions"]
        for peer in permission["IpRanges"]
    } == {(5432, "10.0.32.0/20")}
    assert [
        pair["GroupId"] for each in group["IpPermissions"] for pair in each["UserIdGroupPairs"]
    ] == [cluster.get(scope, "sg/workers")["status"]["id"]]
