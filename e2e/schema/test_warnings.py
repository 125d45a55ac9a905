"""The API server prunes a field with no value, and the operator still warns of it."""

from tests.support.spec_cases import pair

pytest_plugins = ["e2e.support.fixtures"]


def test_values_that_kubectl_and_the_api_server_drop_give_warning_events(objects):
    objects.apply(
        {
            "db": pair(groupID=None) | {"vpcID": None, "egressRules": None},
            "cache": pair(groupSelector={"matchLabels": {"tier": None}}),
        }
    )
    stored = objects.wait_for("Synced")["db"]["spec"]
    assert "vpcID" not in stored

    empty = objects.wait_for_event("db", "EmptyValue", "userIDGroupPairs[0].groupID")
    assert (empty["type"], "spec.vpcID" in empty["message"]) == ("Warning", True)
    objects.wait_for_event("cache", "SelectsEverything", "groupSelector")
