"""EC2's query protocol, in both directions, compiled from botocore's service model."""

import re
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

import botocore.session

_REQUEST_ID = "00000000-0000-4000-8000-000000000000"


class EC2Error(Exception):
    def __init__(self, code, message, status=400):
        super().__init__(f"{code}: {message}")
        self.code, self.message, self.status = code, message, status


@dataclass(frozen=True)
class Request:
    action: str
    params: dict  # as boto3 takes them
    access_key: str
    account: str
    region: str
    user_agent: str = ""

    @property
    def is_write(self):
        return not self.action.startswith(("Describe", "Get"))


def read_signature(environ):
    """The access key, region and service. The signature itself is not checked."""
    scope = re.search(r"Credential=(.+?)/\d+/(.+?)/(.+?)/", environ.get("HTTP_AUTHORIZATION", ""))
    if not scope:
        raise EC2Error("AuthFailure", "AWS was not able to validate the credentials", 401)
    return scope.groups()


def read_form(environ):
    """The body as a tree: A.1.B=x is {"A": {"1": {"B": "x"}}}."""
    body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
    tree = {}
    for key, value in parse_qsl(body.decode(), keep_blank_values=True):
        *path, leaf = key.split(".")
        node = tree
        for step in path:
            node = node.setdefault(step, {})
        node[leaf] = value
    tree.pop("Version", None)
    return tree


@cache
def codec(service, action):
    """Two functions: from a form to boto3's parameters, and from boto3's result to XML."""
    operation = _model(service).operation_model(action)
    output = operation.output_shape
    write = _writer(output) if output else lambda _: "<return>true</return>"
    start = f'<?xml version="1.0" encoding="UTF-8"?>\n<{action}Response>'
    end = f"<requestId>{_REQUEST_ID}</requestId></{action}Response>"
    if wrapper := output and output.serialization.get("resultWrapper"):
        start, end = f"{start}<{wrapper}>", f"</{wrapper}>{end}"
    return _reader(operation.input_shape), lambda result: f"{start}{write(result)}{end}"


def error_xml(error):
    """EC2's parser reads Errors/Error and STS's reads Error, so the reply carries both."""
    body = f"<Error><Code>{error.code}</Code><Message>{escape(error.message)}</Message></Error>"
    return f"<Response><Errors>{body}</Errors>{body}<RequestID>{_REQUEST_ID}</RequestID></Response>"


@cache
def _model(service):
    return botocore.session.get_session().get_service_model(service)


def _reader(shape):
    if shape.type_name == "structure":
        return _structure_reader(shape)
    if shape.type_name == "list":
        read = _reader(shape.member)
        return lambda node: [read(node[index]) for index in sorted(node, key=int)]
    return {"boolean": "true".__eq__, "integer": int, "long": int}.get(shape.type_name, str)


def _structure_reader(shape):
    members = {
        _query_name(name, member): (name, _reader(member)) for name, member in shape.members.items()
    }
    required = shape.required_members

    def read(node):
        if unknown := node.keys() - members.keys():
            raise EC2Error("UnknownParameter", f"The parameter {min(unknown)} is not recognized")
        params = {members[key][0]: members[key][1](value) for key, value in node.items()}
        for name in required:
            if name not in params:
                raise missing(name)
        return params

    return read


def missing(name):
    return EC2Error("MissingParameter", f"The request must contain the parameter {name}")


def _query_name(name, member):
    location = member.serialization.get("name", name)
    return member.serialization.get("queryName", location[0].upper() + location[1:])


def _writer(shape):
    if shape.type_name == "structure":
        members = {name: _element(name, member) for name, member in shape.members.items()}
        return lambda value: "".join(
            [members[name](each) for name, each in value.items() if each is not None]
        )
    if shape.type_name == "list":
        item = _element("member", shape.member)
        return lambda values: "".join(map(item, values))
    if shape.type_name == "boolean":
        return {True: "true", False: "false"}.__getitem__
    return escape if shape.type_name == "string" else str


def _element(name, shape):
    tag, write = shape.serialization.get("name", name), _writer(shape)
    return lambda value: f"<{tag}>{write(value)}</{tag}>"
