"""The chart's manifests, rendered without installing them."""

import json

import yaml

from e2e.stack.cluster import CHART, RELEASE
from e2e.stack.tools import KUBERNETES_VERSION


def template(cluster, values, *, chart=CHART, check=True):
    arguments = ("template", RELEASE, chart, "--values=-", f"--kube-version={KUBERNETES_VERSION}")
    return cluster.helm(*arguments, stdin=json.dumps(values), check=check)


def render(cluster, chart=CHART, **values):
    output = template(cluster, {"clusterName": "prod"} | values, chart=chart).stdout
    return {each["kind"]: each for each in yaml.safe_load_all(output)}


def container(objects):
    (only,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
    return only
