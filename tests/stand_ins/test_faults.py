"""The fault layer and its server, around a backend that only counts what reaches it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError, ConnectionClosedError
from werkzeug import Request, Response

from tests.support.faults import OK, UNREACHABLE, FaultLayer
from tests.support.server import OPERATOR_KEY, EC2Server


class Backend:
    def __init__(self):
        self.actions = []
        self.threads = set()
        self.on_call = lambda: None

    @Request.application
    def __call__(self, request):
        self.actions.append(request.form["Action"])
        self.threads.add(threading.current_thread())
        self.on_call()
        if request.form.get("GroupId") == "sg-missing":
            error = "<Error><Code>InvalidGroup.NotFound</Code></Error>"
            return Response(f"<Response><Errors>{error}</Errors></Response>", 400)
        return Response("<Response/>")


@pytest.fixture(scope="module")
def server():
    with EC2Server(FaultLayer(Backend())) as server:
        yield server


@pytest.fixture
def faults(server):
    server.faults.lift_all()
    server.faults.log.clear()
    server.faults.backend = Backend()
    return server.faults


@pytest.fixture(scope="module")
def operator(server):
    return server.client(access_key=OPERATOR_KEY)


def delete(client, group_id="sg-1"):
    try:
        client.delete_security_group(GroupId=group_id)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return OK


def test_the_log_has_each_call_with_its_parameters_caller_and_result(faults, operator):
    operator.create_tags(Resources=["sg-1"], Tags=[{"Key": "a&b", "Value": ""}])
    delete(operator, "sg-missing")

    tagged, deleted = faults.calls()
    assert (tagged.action, tagged.access_key, tagged.code) == ("CreateTags", OPERATOR_KEY, OK)
    assert tagged.params == {"ResourceId.1": "sg-1", "Tag.1.Key": "a&b", "Tag.1.Value": ""}
    assert deleted.code == "InvalidGroup.NotFound"
    assert tagged.time < deleted.time


def test_writes_since_a_mark_leave_out_reads_and_earlier_calls(faults, operator):
    delete(operator, "sg-1")
    mark = faults.mark()
    operator.describe_vpcs()
    delete(operator, "sg-2")

    assert [call.params for call in faults.writes(since=mark)] == [{"GroupId": "sg-2"}]


def test_the_tests_own_calls_meet_no_fault_and_are_not_counted(server, faults):
    faults.deny("*")

    assert delete(server.client()) == OK
    assert faults.calls() == []
    assert len(faults.log) == 1


def test_a_denied_action_never_reaches_the_backend_until_lifted(faults, operator):
    with faults.deny("DeleteSecurityGroup"):
        assert [delete(operator), delete(operator)] == ["UnauthorizedOperation"] * 2
        operator.describe_vpcs()

    assert delete(operator) == OK
    assert faults.backend.actions == ["DescribeVpcs", "DeleteSecurityGroup"]


def test_a_failure_is_used_up_only_by_the_calls_that_it_matches(faults, operator):
    faults.fail("*", "RequestLimitExceeded", times=2, when=lambda call: call.mentions("sg-2"))

    results = [delete(operator, group) for group in ("sg-1", "sg-2", "sg-1", "sg-2", "sg-2")]

    assert results == [OK, "RequestLimitExceeded", OK, "RequestLimitExceeded", OK]
    assert [call.code for call in faults.calls()] == results


def test_an_sts_client_reads_an_injected_error(server, faults):
    faults.fail("GetCallerIdentity", "ExpiredToken", "a <b> & c")

    with pytest.raises(ClientError, match=r"\(ExpiredToken\).*a <b> & c"):
        server.client("sts", access_key=OPERATOR_KEY).get_caller_identity()


def test_a_dropped_reply_comes_after_the_backend_has_acted(faults, operator):
    faults.drop_reply("DeleteSecurityGroup")

    with pytest.raises(ConnectionClosedError):
        delete(operator)

    assert faults.backend.actions == ["DeleteSecurityGroup"]
    assert delete(operator) == OK
    assert [(call.code, call.dropped) for call in faults.calls()] == [(OK, True), (OK, False)]


def test_a_connection_is_kept_between_calls(server, faults):
    client = server.client()
    for _ in range(3):
        delete(client)

    assert len(faults.backend.threads) == 1  # the server gives each connection a thread


def test_the_backend_runs_under_the_lock(faults, operator):
    could_enter = []
    with ThreadPoolExecutor(1) as other_thread:
        faults.backend.on_call = lambda: could_enter.append(
            other_thread.submit(faults.lock.acquire, blocking=False).result()
        )
        delete(operator)

    assert could_enter == [False]


def test_an_outage_hangs_up_before_the_backend(faults, operator):
    with faults.outage(), pytest.raises(ConnectionClosedError):
        delete(operator)

    assert faults.backend.actions == []
    assert delete(operator) == OK
    assert [call.code for call in faults.calls()] == [UNREACHABLE, OK]


def test_throttling_allows_a_burst_and_then_the_refill_rate(faults, operator, monkeypatch):
    monkeypatch.setattr(faults, "clock", lambda: 0)
    faults.throttle()
    assert [delete(operator) for _ in range(52)] == [OK] * 50 + ["RequestLimitExceeded"] * 2

    monkeypatch.setattr(faults, "clock", lambda: 1)
    assert [delete(operator) for _ in range(6)] == [OK] * 5 + ["RequestLimitExceeded"]


def test_each_key_region_and_action_has_its_own_bucket(server, faults, operator):
    faults.throttle(DeleteSecurityGroup=(1, 0), DescribeVpcs=(1, 0))
    assert [delete(operator), delete(operator)] == [OK, "RequestLimitExceeded"]

    operator.describe_vpcs()
    assert delete(server.client(access_key="another")) == OK
    assert delete(server.client(access_key=OPERATOR_KEY, region="eu-west-1")) == OK


def test_a_slow_call_does_not_hold_up_others(faults, operator, monkeypatch):
    slept = []

    def sleep(seconds):
        slept.append(seconds)
        operator.describe_vpcs()  # on another of the server's threads, which needs the lock

    monkeypatch.setattr(faults, "sleep", sleep)
    faults.latency(0.25, "DeleteSecurityGroup")
    delete(operator)

    assert slept == [0.25]
    assert faults.backend.actions == ["DescribeVpcs", "DeleteSecurityGroup"]


def test_a_bounded_log_keeps_the_latest_calls_its_marks_and_all_counts(
    faults, operator, monkeypatch
):
    monkeypatch.setattr(faults, "log_limit", 2)
    faults.counts.clear()
    for group in "sg-1", "sg-2", "sg-3":
        delete(operator, group)
    mark = faults.mark()
    delete(operator, "sg-4")

    assert [call.params["GroupId"] for call in faults.calls()] == ["sg-3", "sg-4"]
    assert [call.params["GroupId"] for call in faults.calls(since=mark)] == ["sg-4"]
    assert faults.counts == {("DeleteSecurityGroup", OK): 4}
