"""Real boto3 clients whose requests go to a WSGI app, and never to a socket."""

import io
import os
from contextvars import ContextVar
from functools import cache, partial
from types import SimpleNamespace

import boto3
import botocore.session
from botocore import UNSIGNED
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ConnectionClosedError

from sg_operator.ec2.replies import with_quick_parser
from tests.support.faults import ReplyDropped
from tests.support.server import SECRET

_HOST = "aws.invalid"
_NO_RETRIES = Config(retries={"total_max_attempts": 1})
_carrier = ContextVar("carrier")


class Session:
    """As much of boto3's session as the operator uses.

    `carry(action, send)` returns `send(app, access_key)`, or an answer of its own. `key_now()`
    gives the access key that the credentials show.
    """

    def __init__(self, region, carry, key_now=lambda: "unused"):
        self.region_name = region
        self._carry = carry
        self._key_now = key_now

    def get_credentials(self):
        return SimpleNamespace(get_frozen_credentials=lambda: Credentials(self._key_now(), SECRET))

    def client(self, service, region=None, *, config=_NO_RETRIES):
        # Making a client takes longer than most tests, so this is a view of a shared one.
        shared = _shared_client(service, region or self.region_name, config)
        view = object.__new__(type(shared))
        vars(view).update(vars(shared))

        def call(action, parameters):
            name = f"DryRun{action}" if parameters.get("DryRun") else action
            token = _carrier.set(partial(self._carry, name))
            try:
                return shared._make_api_call(action, parameters)
            finally:
                _carrier.reset(token)

        view._make_api_call = call
        return view

    def assuming(self, role, region):
        """botocore's refresh needs sockets, so the role's account is simply the access key."""
        return Session(region, partial(self._carry, access_key=role.account), lambda: role.arn)


def internal_error():
    error = "<Error><Code>InternalError</Code><Message>An injected failure.</Message></Error>"
    return _response(500, [], f"<Response><Errors>{error}</Errors>{error}</Response>".encode())


@cache
def _session():
    core = botocore.session.Session({"profile": (None, None, None, None)})
    core.set_config_variable("config_file", os.devnull)
    core.set_config_variable("credentials_file", os.devnull)
    return with_quick_parser(boto3.Session("unused", SECRET, botocore_session=core))


@cache
def _shared_client(service, region, config):
    config = config.merge(Config(signature_version=UNSIGNED, defaults_mode="legacy", proxies={}))
    client = _session().client(service, region, endpoint_url=f"http://{_HOST}", config=config)
    client.meta.events.register("before-send", partial(_intercept, f"{region}/{service}"))
    return client


def _intercept(scope, request, **_):
    try:
        return _carrier.get()(partial(_send, scope, request))
    except ReplyDropped as dropped:
        raise ConnectionClosedError(endpoint_url=request.url) from dropped


def _send(scope, request, app, access_key):
    body = request.body if isinstance(request.body, bytes) else request.body.encode()
    credential = f"{access_key}/20300101/{scope}/aws4_request"
    environ = {
        "REQUEST_METHOD": "POST",
        "SCRIPT_NAME": "",
        "PATH_INFO": "/",
        "QUERY_STRING": "",
        "SERVER_NAME": _HOST,
        "SERVER_PORT": "80",
        "SERVER_PROTOCOL": "HTTP/1.1",
        "CONTENT_TYPE": "application/x-www-form-urlencoded; charset=utf-8",
        "CONTENT_LENGTH": str(len(body)),
        "HTTP_HOST": _HOST,
        "HTTP_AUTHORIZATION": f"AWS4-HMAC-SHA256 Credential={credential}, Signature=0",
        "HTTP_USER_AGENT": request.headers["User-Agent"].decode(),
        "HTTP_X_AMZ_TARGET": request.headers.get("X-Amz-Target", b"").decode(),
        "wsgi.input": io.BytesIO(body),
        "wsgi.url_scheme": "http",
    }
    head = []
    reply = b"".join(app(environ, lambda status, headers: head.extend((status, headers))))
    return _response(int(head[0][:3]), head[1], reply)


def _response(status, headers, body):
    return AWSResponse(f"http://{_HOST}/", status, dict(headers), _Raw(body))


class _Raw(io.BytesIO):
    def stream(self):
        yield self.read()
