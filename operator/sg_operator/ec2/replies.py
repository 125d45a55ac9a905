"""A quicker reading of EC2's replies, which is most of the work of reading a whole region.

For each structure in a reply, botocore works out again the XML name of every member that the
structure could have. This does so once for each shape, and gives the same result.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from xml.etree.ElementTree import Element

import boto3
from botocore.model import ListShape, Shape, StructureShape
from botocore.parsers import EC2QueryParser, ResponseParser, ResponseParserFactory

_Reader = Callable[[Element], object]
_FromText = Callable[[str], object]

_FROM_TEXT: dict[str, _FromText] = {"string": str, "integer": int, "boolean": "true".__eq__}


def with_quick_parser(session: boto3.Session) -> boto3.Session:
    """Have the EC2 clients that this session makes from now on use `QuickParser`."""
    session._session.register_component("response_parser_factory", _Factory())
    return session


class QuickParser(EC2QueryParser):
    """botocore's parser. It still reads all but plain structures, lists and simple values."""

    def _parse_shape(self, shape: Shape, node: Element) -> Any:
        return _reader_of(shape)(node)


class _Factory(ResponseParserFactory):
    def create_parser(self, protocol_name: str) -> ResponseParser:
        return QuickParser() if protocol_name == "ec2" else super().create_parser(protocol_name)


@lru_cache(maxsize=1024)
def _reader_of(shape: Shape) -> _Reader:
    """The function that turns an element of this shape into its value."""
    if isinstance(shape, ListShape):
        read_item = _reader_of(shape.member)
        return lambda node: list(map(read_item, node))
    if isinstance(shape, StructureShape) and _is_plain(shape):
        return _structure_reader(shape)
    sdk: Any = EC2QueryParser()  # its stubs leave out this method
    return partial(sdk._parse_shape, shape)


def _structure_reader(shape: StructureShape) -> _Reader:
    members = {
        kind.serialization.get("name", name): (
            name,
            _FROM_TEXT.get(kind.type_name),
            _reader_of(kind),
        )
        for name, kind in shape.members.items()
    }

    def read(node: Element) -> dict[str, object]:
        parsed = {}
        for child in node:
            if member := members.get(child.tag.rpartition("}")[2]):
                name, from_text, read_child = member
                parsed[name] = from_text(child.text or "") if from_text else read_child(child)
        return parsed

    return read


def _is_plain(shape: StructureShape) -> bool:
    """Whether each member of a structure is just one child element."""
    forms = {key for kind in shape.members.values() for key in kind.serialization}
    is_special = shape.metadata.get("exception") or shape.is_tagged_union
    return not is_special and forms <= {"name", "queryName"}
