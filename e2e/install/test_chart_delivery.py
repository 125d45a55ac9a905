"""The chart as it reaches a cluster: copied from Git, on an old Kubernetes, or as a subchart."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from e2e.stack.cluster import CHART, RELEASE, ROOT
from tools.crds import CRDS

CLAIM = yaml.safe_load((CHART / "Chart.yaml").read_text())["kubeVersion"]


def copy_without_symlinks(target):
    def symlinks(folder, names):
        return [name for name in names if Path(folder, name).is_symlink()]

    return shutil.copytree(CHART, target, ignore=symlinks)


def template(cluster, chart, *options, check=True):
    return cluster.helm("template", RELEASE, chart, "--set=clusterName=prod", *options, check=check)


def crds_in(result):
    objects = yaml.safe_load_all(result.stdout)
    return {
        each["spec"]["names"]["plural"]: each
        for each in objects
        if each["kind"] == "CustomResourceDefinition"
    }


def test_a_copy_without_symlinks_renders_every_crd(cluster, tmp_path):
    result = template(cluster, copy_without_symlinks(tmp_path / "chart"))
    assert crds_in(result) == {name: build() for name, build in CRDS.items()}


def test_a_copy_without_crds_is_refused_unless_none_is_wanted(cluster, tmp_path):
    chart = copy_without_symlinks(tmp_path / "chart")
    shutil.rmtree(chart / "definitions", ignore_errors=True)
    assert "has no CRDs" in template(cluster, chart, check=False).stderr
    assert crds_in(template(cluster, chart, "--set=crds.install=false")) == {}


def test_a_definition_that_is_not_a_crd_is_refused(cluster, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    (chart / "definitions/securitygroups.yaml").write_text("")
    assert "securitygroups.yaml is not a CRD" in template(cluster, chart, check=False).stderr


@pytest.mark.parametrize(
    ("version", "accepted"),
    [("v1.30.0", True), ("v1.30.4-eks-a737599", True), ("v1.29.8-eks-a737599", False)],
)
def test_the_oldest_kubernetes_is_accepted_with_a_suffix_too(cluster, version, accepted):
    result = template(cluster, CHART, f"--kube-version={version}", check=False)
    assert (result.returncode == 0) == accepted, result.stderr


@pytest.mark.parametrize("page", ["README.md", "docs/guides/install.md"])
def test_the_docs_claim_the_kubernetes_that_the_chart_does(page):
    (oldest,) = re.findall(r"Kubernetes (1\.\d+) or newer", (ROOT / page).read_text())
    assert f">={oldest}.0-0" == CLAIM


def parent_chart(folder, alias):
    shutil.copytree(CHART, folder / "charts/sg-operator")
    dependency = {"name": "sg-operator", "version": "*", "alias": alias}
    chart = {"apiVersion": "v2", "name": "platform", "version": "1.0.0"}
    chart["dependencies"] = [dependency | {"condition": f"{alias}.enabled"}]
    (folder / "Chart.yaml").write_text(yaml.safe_dump(chart))
    return folder


@pytest.mark.parametrize(
    ("alias", "name"),
    [("sgOperator", "sg-operator"), ("SG_operator", "sg-operator"), ("ec2sg", "ec2sg")],
)
def test_a_subchart_installs_under_an_alias(cluster, tmp_path, alias, name):
    values = {"enabled": True, "clusterName": "prod", "crds": {"install": False}}
    values |= {part: {"enabled": True} for part in ("dashboard", "networkPolicy")}
    rendered = cluster.helm(
        *("template", "platform", parent_chart(tmp_path, alias), "--values=-"),
        stdin=json.dumps({alias: values, "global": {"team": "platform"}}),
    ).stdout
    created = cluster.kubectl("create", "--dry-run=server", "-f-", "--output=name", stdin=rendered)
    assert f"deployment.apps/platform-{name}" in created.stdout.split()


def test_a_parent_can_switch_the_subchart_off(cluster, tmp_path):
    chart = parent_chart(tmp_path, "sgOperator")
    result = cluster.helm("template", "platform", chart, "--set=sgOperator.enabled=false")
    assert result.stdout.strip() == ""


def test_the_notes_warn_of_the_regions_default_vpc(cluster):
    def notes(*options):
        values = "--set=clusterName=prod,crds.install=false"
        output = cluster.helm("install", "notes", CHART, "--dry-run=client", values, *options)
        return output.stdout.partition("NOTES:")[2]

    assert "the region's default VPC" in notes()
    assert "default VPC" not in notes("--set=defaultVpcId=vpc-0a")
