"""Waiting on a condition."""

import time


def eventually(check, *, timeout=30, interval=0.1):
    """Call `check` until it holds, and return its result.

    It holds when it returns something true. An AssertionError counts as "not yet", and the last
    one is raised at the timeout, so a check that asserts must end by returning something true.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            failure = AssertionError(f"{check.__qualname__} still returns {result!r}")
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            failure.add_note(f"Waited {timeout} s.")
            raise failure
        time.sleep(interval)
