"""A lock, a call log and injected faults, as WSGI middleware around any EC2 and STS backend."""

import io
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from werkzeug import Request, Response

from tests.support.token_buckets import TokenBuckets

# Calls signed with this key are the test's own: they meet no fault, and queries leave them out.
TESTER_KEY = "tester"

OK = "OK"
UNREACHABLE = "Unreachable"  # the code in the log of a call that met an outage
_HTTP_STATUS = {
    "UnauthorizedOperation": 403,
    "InternalError": 500,
    "RequestLimitExceeded": 503,
    "Unavailable": 503,
}


class ReplyDropped(Exception):
    """Whatever carries the call must hang up without an answer."""


class Unreachable(ReplyDropped):
    """As above, but the backend has not seen the call."""


@dataclass
class Call:
    action: str
    params: dict[str, str]  # as on the wire: {"IpPermissions.1.FromPort": "443"}
    access_key: str
    time: float  # by the layer's clock
    code: str | None = None  # OK or the error code; None while a fault's predicate looks at it
    dropped: bool = False
    region: str = ""

    @property
    def is_write(self):
        return not (self.is_dry_run or self.action.startswith(("Describe", "Get", "Assume")))

    @property
    def is_dry_run(self):
        return self.params.get("DryRun") == "true"

    def mentions(self, value):
        return value in self.params.values()


@dataclass
class Fault:
    """In force until it is used up or lifted. As a context manager, it is lifted on exit."""

    action: str  # or "*"
    code: str | None  # None drops the reply
    message: str = ""
    times: int | None = None
    when: Callable[[Call], bool] | None = None
    hits: int = 0
    lifted: bool = False
    seconds: float = 0  # of latency

    def applies_to(self, call):
        return (
            not self.lifted
            and self.hits != self.times
            and self.action in (call.action, "*")
            and (self.when is None or self.when(call))
        )

    def lift(self):
        self.lifted = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lift()


class FaultLayer:
    """With `log_limit`, the log keeps only that many of the latest calls. `counts` forgets none."""

    def __init__(self, backend, *, clock=time.monotonic, sleep=time.sleep, log_limit=None):
        self.backend = backend
        self.clock = clock
        self.sleep = sleep
        self.log_limit = log_limit
        self.counts = Counter()  # by (action, code), without the test's own calls
        # Backends need not be thread-safe. Reentrant, so that a predicate may read the log.
        self.lock = threading.RLock()
        self.log: list[Call] = []
        self._forgotten = 0
        self._faults: list[Fault] = []
        self._delays: list[Fault] = []

    def deny(self, action, *, times=None, when=None):
        """Answer as EC2 does when IAM does not allow the action."""
        message = "You are not authorized to perform this operation."
        return self.fail(action, "UnauthorizedOperation", message, times=times, when=when)

    def fail(self, action, code, message="An injected failure.", *, times=None, when=None):
        """Answer with an error. The backend never sees the call."""
        return self._add(Fault(action, code, message, times, when))

    def drop_reply(self, action, *, times=1, when=None):
        """Let the backend act, and give no answer."""
        return self._add(Fault(action, None, times=times, when=when))

    def throttle(self, **limits):
        """Apply EC2's token buckets. To change one: `CreateTags=(burst, refill per second)`."""
        refuses = TokenBuckets(limits).refuses
        return self.fail("*", "RequestLimitExceeded", "Request limit exceeded.", when=refuses)

    def outage(self, action="*", *, times=None, when=None):
        """Hang up. The backend never sees the call."""
        return self._add(Fault(action, UNREACHABLE, times=times, when=when))

    def latency(self, seconds, action="*", *, times=None, when=None):
        """Hold each call on its way to the backend, while other calls go on."""
        delay = Fault(action, None, times=times, when=when, seconds=seconds)
        with self.lock:
            self._delays.append(delay)
        return delay

    def lift_all(self):
        with self.lock:
            self._delays.clear()
            self._faults.clear()

    def mark(self):
        """The present position in the log, to pass as `since`."""
        with self.lock:
            return self._forgotten + len(self.log)

    def calls(self, action=None, *, since=0):
        """The calls of everyone but the test itself, refused ones included."""
        with self.lock:
            return [
                call
                for call in self.log[max(0, since - self._forgotten) :]
                if call.access_key != TESTER_KEY and action in (None, call.action)
            ]

    def writes(self, *, since=0):
        return [call for call in self.calls(since=since) if call.is_write]

    def __call__(self, environ, start_response):
        call = _read_call(environ, self.clock())
        with self.lock:
            delay = _take(self._delays, call)
        if delay:
            self.sleep(delay.seconds)
        with self.lock:
            call.time = self.clock()
            fault = _take(self._faults, call)
            if fault and fault.code:
                response = _error(fault.code, fault.message)
            else:
                response = Response.from_app(self.backend, environ, buffered=True)
            call.code = _result_code(response)
            call.dropped = fault is not None and fault.code is None
            self._record(call)
        if call.code == UNREACHABLE:
            raise Unreachable(call.action)
        if call.dropped:
            raise ReplyDropped(call.action)
        return response(environ, start_response)

    def _add(self, fault):
        with self.lock:
            self._faults.append(fault)
        return fault

    def _record(self, call):
        if call.access_key != TESTER_KEY:
            self.counts[call.action, call.code] += 1
        self.log.append(call)
        if self.log_limit is not None and (excess := len(self.log) - self.log_limit) > 0:
            del self.log[:excess]
            self._forgotten += excess


def _take(faults, call):
    if call.access_key == TESTER_KEY:
        return None
    fault = next((each for each in faults if each.applies_to(call)), None)
    if fault:
        fault.hits += 1
    return fault


def _read_call(environ, now):
    request = Request(environ, populate_request=False)
    body = request.get_data()
    environ["wsgi.input"] = io.BytesIO(body)  # the backend reads it again
    params = dict(parse_qsl(body.decode(), keep_blank_values=True))
    params.pop("Version", None)
    scope = re.search(r"Credential=(.+?)/\d+/(.+?)/", request.headers.get("Authorization", ""))
    access_key, region = scope.groups() if scope else ("", "")
    return Call(params.pop("Action", ""), params, access_key, now, region=region)


def _error(code, message):
    # EC2's parser reads Errors/Error and STS's reads Error, so the reply carries both.
    error = f"<Error><Code>{escape(code)}</Code><Message>{escape(message)}</Message></Error>"
    body = f"<Response><Errors>{error}</Errors>{error}<RequestID>injected</RequestID></Response>"
    return Response(body, _HTTP_STATUS.get(code, 400), content_type="text/xml")


def _result_code(response):
    if response.status_code < 300:
        return OK
    code = re.search(r"<Code>(.+?)</Code>", response.get_data(as_text=True))
    return code[1] if code else f"HTTP {response.status_code}"
