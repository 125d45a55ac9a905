"""Reading CloudTrail's records, and the template that sends them to the queue."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from sg_operator.controller.sources.events.records import CALLS, Skip, read_message
from sg_operator.ec2.audit import Part
from sg_operator.model.base.settings import QueueUrl
from tests.support.fake_sqs import ALICE, record

TEMPLATE = Path(__file__).parents[2] / "cloudformation/event-queue.yaml"
DESCRIBE = "UpdateSecurityGroupRuleDescriptionsIngress"
PEER = {"items": [{"groups": {"items": [{"groupId": "sg-0b"}]}}]}


def read(body):
    return read_message(body, "own-agent")


@pytest.mark.parametrize(
    "body",
    [
        *(record("sg-0a", call) for call in sorted(CALLS)),
        record(requestParameters={"groupId": "sg-0a", "ipPermissions": PEER}),
        record(call=DESCRIBE, requestParameters={f"{DESCRIBE}Request": {"GroupId": "sg-0a"}}),
        record(
            call="CreateSecurityGroup",
            requestParameters={"groupName": "web"},
            responseElements={"groupId": "sg-0a"},
        ),
    ],
    ids=lambda body: json.loads(body)["detail"]["eventName"],
)
def test_each_call_gives_its_group_and_its_caller(body):
    hint = read(body)
    assert (hint.subjects, hint.caller) == ({"sg-0a"}, ALICE)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        *((each, Skip.MALFORMED) for each in ("", "null", '{"detail": []}', "[" * 100_000)),
        (record("sg-0a", eventName=["CreateTags"]), Skip.MALFORMED),
        (record("sg-0a", "RunInstances"), Skip.UNRELATED),
        (record("i-0a", "CreateTags"), Skip.UNRELATED),
        (record(["sg-0a"]), Skip.UNRELATED),
        (record(requestParameters={"resourcesSet": {"items": 1}}), Skip.UNRELATED),
        (record("sg-0a", errorCode="Client.UnauthorizedOperation"), Skip.FAILED),
        (record("sg-0a", userAgent="Boto3 own-agent"), Skip.OWN),
    ],
    ids=lambda value: value[:12],
)
def test_other_messages_are_skipped(body, reason):
    assert read(body) is reason


@pytest.mark.parametrize("caller", [None, 1, "alice", f"{ALICE}\n", "arn:\x1b[2J", "arn:%(x)s"])
def test_a_caller_that_is_no_plain_arn_is_not_named(caller):
    assert read(record("sg-0a", caller=caller)).caller is None


def test_whoever_tags_a_rule_is_blamed_for_no_drift():
    parts = [read(record(each, "CreateTags")).part for each in ("sg-0a", "sgr-0a")]
    assert parts == [Part.TAGS, None]


def test_a_long_arn_is_cut():
    assert len(read(record("sg-0a", caller=ALICE + "a" * 5000)).caller) == 256


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("sqs.eu-west-1.amazonaws.com", "eu-west-1"),
        ("sqs.cn-north-1.amazonaws.com.cn", "cn-north-1"),
        ("us-gov-west-1.queue.amazonaws.com", "us-gov-west-1"),
        ("vpce-0a-b.sqs.us-east-2.vpce.amazonaws.com", "us-east-2"),
        ("127.0.0.1:4566", None),
    ],
)
def test_the_queues_region_is_in_its_url(host, region):
    assert QueueUrl.parse(f"https://{host}/111122223333/events").region == region


def test_the_template_passes_cfn_lint():
    command = [Path(sys.executable).with_name("cfn-lint"), TEMPLATE]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_rule_sends_every_call_that_the_operator_reads():
    rule = yaml.load(TEMPLATE.read_text(), yaml.BaseLoader)["Resources"]["Rule"]
    branches = rule["Properties"]["EventPattern"]["detail"]["$or"]
    assert {call for each in branches for call in each["eventName"]} == set(CALLS)
