"""Running `make demo` from a test."""

import os
import signal
import subprocess

import pytest

from e2e.stack.cluster import ROOT


class Demo(subprocess.Popen):
    def read_until(self, text):
        output = ""
        while text not in output:
            line = self.stdout.readline()
            assert line, f"The demo ended early:\n{output}"
            output += line
        return output


@pytest.fixture
def make_demo(tmp_path):
    """Start `make demo` with its temporary files in `tmp_path`."""
    started = []

    def start(**variables):
        demo = Demo(
            ["make", "demo"],
            cwd=ROOT,
            env=os.environ | {"TMPDIR": str(tmp_path), "DEMO_EXIT": ""} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        started.append(demo)
        return demo

    yield start
    for demo in started:
        if demo.poll() is None:
            os.killpg(demo.pid, signal.SIGKILL)
        demo.wait()
        demo.stdout.close()
