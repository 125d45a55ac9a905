"""The quicker parser of EC2's replies gives just what botocore's does."""

import botocore.session
import pytest
from botocore.parsers import EC2QueryParser

from sg_operator.ec2.cloud import default_session
from sg_operator.ec2.replies import QuickParser
from tests.support.faults import FaultLayer
from tests.support.server import EC2Server
from tests.support.strict_ec2 import StrictEC2

EC2 = botocore.session.get_session().get_service_model("ec2")
READS = [name for name in EC2.operation_names if name.startswith(("DescribeSec", "DescribeVpcs"))]
READS += "DescribeNetworkInterfaces", "DescribeLaunchTemplateVersions", "DescribeManagedPrefixLists"
WRITES = [name for name in EC2.operation_names if "SecurityGroup" in name and name not in READS]
SCALARS = {"boolean": "true", "timestamp": "2030-01-01T00:00:00Z", "blob": "YQ=="}


def filled(shape, text):
    """XML for every member of a shape, and for one that botocore does not know yet."""
    if shape.type_name == "list":
        return 2 * f"<item>{filled(shape.member, text)}</item>"
    if shape.type_name != "structure":
        return text if shape.type_name == "string" else SCALARS.get(shape.type_name, "-1")
    members = {kind.serialization.get("name", name): kind for name, kind in shape.members.items()}
    known = "\n".join(f"<{tag}>{filled(kind, text)}</{tag}>" for tag, kind in members.items())
    return f"<novelty><item>1</item></novelty>{known}"


@pytest.mark.parametrize("text", ["", " é &amp; &lt;b&gt; "])
@pytest.mark.parametrize("action", READS + WRITES)
def test_a_reply_with_every_member_is_read_alike(action, text):
    shape = EC2.operation_model(action).output_shape
    namespace = EC2.metadata["xmlNamespace"]
    body = f'<Reply xmlns="{namespace}"><requestId>1</requestId>{filled(shape, text)}</Reply>'
    reply = {"status_code": 200, "headers": {}, "body": body.encode()}

    expected = EC2QueryParser().parse(reply, shape)

    assert expected.keys() > shape.members.keys()
    assert QuickParser().parse(reply, shape) == expected


def test_it_is_used_for_ec2_alone(monkeypatch):
    shapes, parse = [], QuickParser._parse_shape
    monkeypatch.setattr(
        QuickParser, "_parse_shape", lambda *args: shapes.append(args[1].name) or parse(*args)
    )
    with EC2Server(FaultLayer(StrictEC2())) as server:
        monkeypatch.delenv("AWS_PROFILE", raising=False)
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        session = default_session()

        assert session.client("sts").get_caller_identity()["Account"]
        assert not shapes
        assert session.client("ec2").describe_vpcs()["Vpcs"]
        assert shapes == ["DescribeVpcsResult"]
