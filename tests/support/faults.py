"""A lock, a call log and injected faults, as WSGI middleware around any EC2 and STS backend."""

import io
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from werkzeug import Request, Response

# Calls signed with this key are the test's own: they meet no fault, and queries leave them out.
TESTER_KEY = "tester"

OK = "OK"
_HTTP_STATUS = {
    "UnauthorizedOperation": 403,
    "InternalError": 500,
    "RequestLimitExceeded": 503,
    "Unavailable": 503,
}


class ReplyDropped(Exception):
    """The backend has acted. Whatever carries the call must hang up without an answer."""


@dataclass
class Call:
    action: str
    params: dict[str, str]  # as on the wire: {"IpPermissions.1.FromPort": "443"}
    access_key: str
    time: float  # time.monotonic()
    code: str | None = None  # OK or the error code; None while a fault's predicate looks at it
    dropped: bool = False

    @property
    def is_write(self):
        return not self.action.startswith(("Describe", "Get", "Assume"))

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
    def __init__(self, backend):
        self.backend = backend
        # Backends need not be thread-safe. Reentrant, so that a predicate may read the log.
        self.lock = threading.RLock()
        self.log: list[Call] = []
        self._faults: list[Fault] = []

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

    def lift_all(self):
        with self.lock:
            self._faults.clear()

    def mark(self):
        """The present position in the log, to pass as `since`."""
        with self.lock:
            return len(self.log)

    def calls(self, action=None, *, since=0):
        """The calls of everyone but the test itself, refused ones included."""
        with self.lock:
            return [
                call
                for call in self.log[since:]
                if call.access_key != TESTER_KEY and action in (None, call.action)
            ]

    def writes(self, *, since=0):
        return [call for call in self.calls(since=since) if call.is_write]

    def __call__(self, environ, start_response):
        call = _read_call(environ)
        with self.lock:
            fault = self._take_fault(call)
            if fault and fault.code:
                response = _error(fault.code, fault.message)
            else:
                response = Response.from_app(self.backend, environ, buffered=True)
            call.code = _result_code(response)
            call.dropped = fault is not None and fault.code is None
            self.log.append(call)
        if call.dropped:
            raise ReplyDropped(call.action)
        return response(environ, start_response)

    def _add(self, fault):
        with self.lock:
            self._faults.append(fault)
        return fault

    def _take_fault(self, call):
        if call.access_key == TESTER_KEY:
            return None
        fault = next((each for each in self._faults if each.applies_to(call)), None)
        if fault:
            fault.hits += 1
        return fault


def _read_call(environ):
    request = Request(environ, populate_request=False)
    body = request.get_data()
    environ["wsgi.input"] = io.BytesIO(body)  # the backend reads it again
    params = dict(parse_qsl(body.decode(), keep_blank_values=True))
    params.pop("Version", None)
    credential = re.search(r"Credential=([^/]+)/", request.headers.get("Authorization", ""))
    access_key = credential[1] if credential else ""
    return Call(params.pop("Action", ""), params, access_key, time.monotonic())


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
