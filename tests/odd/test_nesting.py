"""The real API server's part is in e2e/schema/test_deep_nesting.py."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from sg_operator.kube.nesting import MAX_DEPTH, shallow

texts = st.text('[]{}"\\\né', max_size=4)


def nested(value, levels, text):
    for level in range(levels):
        value = [text, value] if level % 2 else {text: value}
    return value


def cut(value, room=MAX_DEPTH):
    if not isinstance(value, list | dict):
        return value
    if not room:
        return None
    if isinstance(value, list):
        return [cut(each, room - 1) for each in value]
    return {key: cut(each, room - 1) for key, each in value.items()}


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(texts, st.integers(MAX_DEPTH - 3, MAX_DEPTH + 3), texts), max_size=3))
def test_only_what_lies_too_deep_is_cut_whatever_the_strings_hold(parts):
    document = [nested(*each) for each in parts]
    assert json.loads(shallow(json.dumps(document).encode())) == cut(document)
