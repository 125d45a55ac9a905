"""One SQS queue as a WSGI app, and the records that EventBridge would put on it.

On loopback: `EC2Server(FakeSQS())`, with that server's URL in AWS_ENDPOINT_URL_SQS.
"""

import itertools
import json
import threading
import time

from werkzeug import Request, Response

from tests.support.server import REGION
from tests.support.strict_ec2 import StrictEC2

ACCOUNT = StrictEC2.account_id
QUEUE_URL = f"https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/events"
ALICE = f"arn:aws:sts::{ACCOUNT}:assumed-role/admin/alice@example.com"


def record(group_id=None, call="AuthorizeSecurityGroupIngress", caller=ALICE, **detail):
    """A message's body. `detail` replaces fields of CloudTrail's record."""
    if call in ("CreateTags", "DeleteTags"):
        request = {"resourcesSet": {"items": [{"resourceId": group_id}]}}
    elif call == "ModifySecurityGroupRules":
        request = {f"{call}Request": {"GroupId": group_id}}
    else:
        request = {"groupId": group_id}
    fields = {
        "eventSource": "ec2.amazonaws.com",
        "eventName": call,
        "awsRegion": REGION,
        "recipientAccountId": ACCOUNT,
        "userIdentity": {"arn": caller},
        "userAgent": "aws-cli/2",
        "requestParameters": request,
    }
    envelope = {"source": "aws.ec2", "detail-type": "AWS API Call via CloudTrail"}
    return json.dumps(envelope | {"detail": fields | detail})


class FakeSQS:
    def __init__(self, clock=time.monotonic):
        self.denied = set()  # actions
        self.calls = []
        self._clock = clock
        self._messages = {}  # by receipt: the body, and when it is visible
        self._serials = itertools.count()
        self._changed = threading.Condition()

    def __len__(self):
        """The messages that have not been deleted."""
        return len(self._messages)

    def send(self, *bodies):
        with self._changed:
            self._messages.update({str(next(self._serials)): (each, 0) for each in bodies})
            self._changed.notify_all()

    def __call__(self, environ, start_response):
        request = Request(environ)
        action = request.headers["X-Amz-Target"].removeprefix("AmazonSQS.")
        answer = {"ReceiveMessage": self._receive, "DeleteMessageBatch": self._delete}[action]
        with self._changed:
            if action in self.denied:
                status, reply = 403, {"__type": "AccessDenied", "message": "Not authorized."}
            else:
                status, reply = 200, answer(json.loads(request.get_data()))
            self.calls.append(action)
        response = Response(json.dumps(reply), status, content_type="application/x-amz-json-1.0")
        return response(environ, start_response)

    def _receive(self, request):
        if not self._visible() and (seconds := request.get("WaitTimeSeconds")):
            self._wait(seconds)
        taken = self._visible()[: request.get("MaxNumberOfMessages", 1)]
        until = self._clock() + request.get("VisibilityTimeout", 30)
        self._messages.update({receipt: (body, until) for receipt, body in taken})
        messages = [{"ReceiptHandle": receipt, "Body": body} for receipt, body in taken]
        return {"Messages": messages} if messages else {}

    def _wait(self, seconds):
        self._changed.wait_for(self._visible, seconds)

    def _visible(self):
        now = self._clock()
        return [(receipt, body) for receipt, (body, at) in self._messages.items() if at <= now]

    def _delete(self, request):
        reply = {"Successful": [], "Failed": []}
        for entry in request["Entries"]:
            if entry["ReceiptHandle"].isdigit():
                self._messages.pop(entry["ReceiptHandle"], None)
                reply["Successful"].append({"Id": entry["Id"]})
            else:
                failure = {"Code": "ReceiptHandleIsInvalid", "SenderFault": True}
                reply["Failed"].append({"Id": entry["Id"]} | failure)
        return reply
