"""The operator never writes a spec, so a spec stays good for making the group again."""

import yaml

from e2e.stack.wait import eventually
from tests.support.builders.specs import ingress, ranges, tags, tcp

pytest_plugins = ["e2e.support.fixtures"]

# Everything here is something that the operator normalises or fills in.
SPEC = tags(team="shop") | ingress(
    {"ipProtocol": 6, "fromPort": 443} | ranges("10.20.5.9/22", "10.20.5.9/22"),
    tcp(7946, userIDGroupPairs=[{"description": " gossip "}]),
)
LINES = {"in tcp 443 10.20.4.0/22", "in tcp 7946 self (gossip)"}


def spec_and_generation(obj):
    return obj["spec"], obj["metadata"]["generation"]


def test_only_a_users_edit_changes_the_spec_or_the_generation(objects, account):
    objects.apply({"web": SPEC})
    [obj] = objects.wait_for("Synced").values()
    assert spec_and_generation(obj) == (SPEC, 1)

    account.open_port(obj["status"]["id"], 22)
    eventually(lambda: account.lines() == {"web": LINES})
    assert spec_and_generation(objects.wait_for("Synced")["web"]) == (SPEC, 1)

    edited = SPEC | tags(team="payments")
    objects.apply({"web": edited})
    assert spec_and_generation(objects.wait_for("Synced")["web"]) == (edited, 2)


def test_a_group_deleted_in_ec2_comes_back_and_never_traps_its_object(objects, account):
    """aws-controllers-k8s/community#2381."""
    objects.apply({"web": SPEC})
    first = objects.wait_for("Synced")["web"]["status"]["id"]

    account.client.delete_security_group(GroupId=first)
    eventually(lambda: objects.all()["web"]["status"].get("id") not in (first, None))
    [obj] = objects.wait_for("Synced").values()
    assert account.group_ids() == {"web": obj["status"]["id"]}
    assert account.lines() == {"web": LINES}
    assert spec_and_generation(obj) == (SPEC, 1)
    objects.wait_for_event("web", "Recreated", first)

    account.client.delete_security_group(GroupId=obj["status"]["id"])
    objects.delete("web")
    assert account.groups() == {}


def test_an_exported_object_applies_under_new_names_with_a_group_of_its_own(objects, account):
    objects.apply({"named": SPEC | {"name": f"{objects.namespace}-named"}, "unnamed": SPEC})
    objects.wait_for("Synced")
    rules = account.rules()

    for name in ("named", "unnamed"):
        copy = yaml.safe_load(objects.kubectl("get", "sg", name, "-o", "yaml").stdout)
        copy["metadata"]["name"] += "-copy"
        if "name" in copy["spec"]:
            copy["spec"]["name"] += "-copy"
        objects.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(copy))

    synced = objects.wait_for("Synced")
    assert {name: obj["status"]["id"] for name, obj in synced.items()} == account.group_ids()
    assert account.lines() == dict.fromkeys(
        ["named", "named-copy", "unnamed", "unnamed-copy"], LINES
    )

    objects.delete("named-copy", "unnamed-copy")
    assert account.rules() == rules
