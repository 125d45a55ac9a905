"""The API server prunes a field with no value, and the operator still refuses it."""

from tests.support.builders.specs import ingress, tcp
from tests.support.spec_cases import pair

pytest_plugins = ["e2e.support.fixtures"]


def test_values_that_kubectl_and_the_api_server_drop_are_refused_with_warning_events(objects):
    objects.apply(
        {
            "db": pair(groupID=None) | {"egressRules": None},
            "cache": pair(groupSelector={"matchLabels": {"tier": None}}),
            "web": ingress(tcp(443)) | {"vpcID": None},
        }
    )
    stored = objects.wait_for("InvalidSpec")
    assert "vpcID" not in stored["web"]["spec"]
    assert "id" not in stored["web"]["status"]
    assert [stored[name]["status"]["ingressRuleCount"] for name in ("db", "cache")] == [0, 0]

    empty = objects.wait_for_event("db", "EmptyValue", "userIDGroupPairs[0].groupID")
    assert empty["type"] == "Warning"
    objects.wait_for_event("web", "EmptyValue", "spec.vpcID")
    objects.wait_for_event("cache", "SelectsEverything", "groupSelector")

    # Neither edit changes the stored spec.
    objects.apply({"db": pair(), "web": ingress(tcp(443))})
    objects.wait_for("Synced", only=["db", "web"])
