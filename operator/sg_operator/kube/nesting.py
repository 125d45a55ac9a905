"""Cuts deep nesting out of the API server's replies, before anything parses them.

Under an unknown key, the API server stores up to 10,000 levels. Python's parser gives up sooner,
and one such object would fail every list and watch. The key stays, so its spec is still invalid.
"""

import re
from collections.abc import AsyncIterator
from typing import Any, cast

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, StreamReader

MAX_DEPTH = 100  # a list of valid objects, with their managedFields, needs under 20

_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'[]{}"')
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"|[][{}]')


async def cut_deep_nesting(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """Cut a reply's deep nesting. This is an aiohttp middleware, since kopf parses for itself."""
    response = await send(request)
    response.content = cast(StreamReader, _ShallowReader(response.content))
    return response


class _ShallowReader:
    def __init__(self, reader: StreamReader) -> None:
        self._reader = reader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    async def read(self) -> bytes:
        return shallow(await self._reader.read())

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        """Yield a watch's reply with each line cut, since a watch sends one document on each."""
        unfinished = b""
        async for chunk in self._reader.iter_chunked(size):
            lines, newline, unfinished = (unfinished + chunk).rpartition(b"\n")
            yield shallow(lines) + newline
        yield shallow(unfinished)


def shallow(text: bytes) -> bytes:
    """The JSON, with null for each list or mapping that lies deeper than MAX_DEPTH."""
    if _is_shallow(text):
        return text
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept += [text[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == MAX_DEPTH + 1:
                start = token.end()
            depth -= 1
    return b"".join([*kept, text[start:]])


def _is_shallow(text: bytes) -> bool:
    """A quick test that nothing needs cutting. Every reply takes it, so it loops over no tokens."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    outside_strings = unescaped.translate(_AS_SQUARE, _NOT_STRUCTURE).split(b'"')[::2]
    brackets = b"".join(outside_strings)
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # the innermost level
    return not brackets
