"""The ConfigMaps and pod policies that publish a group's ID."""

from tests.support.world import NAMESPACE

_CORE, _EKS = "/api/v1", "/apis/vpcresources.k8s.aws/v1beta1"


def serve_outputs(world):
    world.api.others[_CORE] = {"resources": [{"name": "configmaps"}]}
    world.api.others[_EKS] = {"resources": [{"name": "securitygrouppolicies"}]}


def both_outputs(name):
    return {"export": {"configMapName": name}, "podSelector": {"matchLabels": {"app": name}}}


def config_map_path(name):
    return f"{_CORE}/namespaces/{NAMESPACE}/configmaps/{name}"


def policy_path(name):
    return f"{_EKS}/namespaces/{NAMESPACE}/securitygrouppolicies/{name}"
