"""A group's name, description and VPC: fixed once it exists, and reported as EC2 has them."""

from e2e.support.conditions import ready
from tests.support.account import tags_of
from tests.support.builders.specs import MISSING_VPC, ingress, tcp

pytest_plugins = ["e2e.support.fixtures"]


def test_status_and_kubectl_get_show_the_identity_that_ec2_reports(objects, account, vpc):
    given = {"name": "Orders (a+b) *", "description": "R&D orders", "vpcID": vpc}
    objects.apply({"given": given | ingress(tcp(80), tcp(443)), "defaults": {}})
    synced, groups = objects.wait_for("Synced"), account.groups()

    for name, group in groups.items():
        reported = {
            "id": group["GroupId"],
            "arn": f"arn:aws:ec2:us-east-1:{group['OwnerId']}:security-group/{group['GroupId']}",
            "ownerID": group["OwnerId"],
            "region": "us-east-1",
            "vpcID": group["VpcId"],
            "name": group["GroupName"],
            "description": group["Description"],
            "owned": True,
        }
        assert {key: synced[name]["status"].get(key) for key in reported} == reported
    assert {key: synced["given"]["status"][key] for key in given} == given

    defaults = groups["defaults"]
    cluster_name = tags_of(defaults)["sg-operator.dev/cluster"]
    assert defaults["GroupName"] == f"k8s/{cluster_name}/{objects.namespace}/defaults"
    assert account.client.describe_vpcs(VpcIds=[defaults["VpcId"]])["Vpcs"][0]["IsDefault"]

    row = objects.kubectl("get", "sg", "given", "--no-headers").stdout.split()
    assert row[:6] == ["given", groups["given"]["GroupId"], "True", "Synced", "2", "0"]


def test_an_edit_of_the_identity_is_refused_with_the_remedy(objects, faults, vpc):
    """hashicorp/terraform-provider-aws#265."""
    spec = {"name": "orders", "description": "Orders", "vpcID": vpc}
    objects.apply({"given": spec, "defaults": {}})
    synced, mark = objects.wait_for("Synced"), faults.mark()

    for name, applied in {"given": spec, "defaults": {}}.items():
        for field, value in {"name": "other", "description": "Other", "vpcID": MISSING_VPC}.items():
            refusal = objects.apply({name: applied | {field: value}}, check=False)
            assert refusal.returncode != 0
            assert f"spec.{field}" in refusal.stderr
            assert "new SecurityGroup" in refusal.stderr
    assert objects.all() == synced

    # Writing down what status shows, or leaving a field out, changes nothing and is allowed.
    shown = {field: synced["defaults"]["status"][field] for field in spec}
    objects.apply({"given": {}, "defaults": shown})
    for name, obj in objects.wait_for("Synced").items():
        assert obj["status"]["id"] == synced[name]["status"]["id"]
    assert faults.writes(since=mark) == []


def test_a_mistyped_vpc_can_be_corrected_or_given_up_before_the_group_exists(objects, account, vpc):
    objects.apply({"corrected": {"vpcID": MISSING_VPC}, "abandoned": {"vpcID": MISSING_VPC}})
    failing = objects.wait_for("AWSError", "ReferenceNotFound")["corrected"]
    assert MISSING_VPC in ready(failing)["message"]
    assert "id" not in failing["status"]
    assert account.groups() == {}

    objects.delete("abandoned")
    objects.apply({"corrected": {"vpcID": vpc}})

    assert objects.wait_for("Synced")["corrected"]["status"]["vpcID"] == vpc
    assert {name: group["VpcId"] for name, group in account.groups().items()} == {"corrected": vpc}


def test_someone_elses_group_of_the_same_name_is_left_alone(objects, account, faults, peer_group):
    mark = faults.mark()
    objects.apply({"web": {"name": peer_group["GroupName"]} | ingress(tcp(443))})

    assert peer_group["GroupId"] in ready(objects.wait_for("OwnershipConflict")["web"])["message"]
    objects.delete("web")

    assert [call for call in faults.writes(since=mark) if call.code == "OK"] == []
    described = account.client.describe_security_groups(GroupIds=[peer_group["GroupId"]])
    assert described["SecurityGroups"] == [peer_group]
