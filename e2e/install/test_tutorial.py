"""docs/tutorial.md, followed as a reader follows it, against `make demo`."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from e2e.stack.cluster import ROOT
from e2e.stack.process import isolated_environment
from e2e.stack.wait import eventually

pytest_plugins = ["e2e.support.demo"]

ID = r"\b(?:sg|sgr|vpc)-[0-9a-f]{8,}\b"
AGE = r"\b(?:\d+[ms])+\b"


class Terminal:
    """The reader's second terminal, with the demo's `export` lines pasted in."""

    def __init__(self, folder, exports):
        self.folder = folder
        self.exports = exports
        self.environment = isolated_environment(folder)
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.ids = {}  # each ID in the tutorial, and the one that stands for it in this run

    def expect(self, command, printed):
        """The command prints that, apart from ages, spacing and a consistent choice of IDs."""
        actual = subprocess.run(
            ["bash", "-c", "\n".join([*self.exports, command])],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
        assert shape(actual) == shape(printed), f"$ {command}\n{actual}"
        pairs = {
            *self.ids.items(),
            *zip(re.findall(ID, printed), re.findall(ID, actual), strict=True),
        }
        assert len(pairs) == len(dict(pairs)) == len({real for _, real in pairs}), actual
        self.ids = dict(pairs)
        return True


def shape(output):
    return [line.split() for line in re.sub(AGE, "AGE", re.sub(ID, "ID", output)).splitlines()]


def commands(console):
    """Each command of a console block, with what it prints."""
    for entry in re.split(r"^\$ ", console, flags=re.MULTILINE)[1:]:
        yield re.split(r"(?<!\\)\n", entry, maxsplit=1)


def test_the_tutorials_commands_print_what_it_shows(make_demo, tmp_path):
    demo = make_demo()
    folder = tmp_path / "reader"
    folder.mkdir()
    terminal = Terminal(folder, re.findall(r"export \w+=.*", demo.read_until("Press Ctrl-C")))

    for block in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text()):
        if block.info == "yaml":
            (folder / re.match(r"# (\S+)", block.content)[1]).write_text(block.content)
        elif block.info == "console":
            for command, printed in commands(block.content):
                if command.startswith("kubectl get"):  # a reader takes longer than the operator
                    eventually(lambda c=command, p=printed: terminal.expect(c, p))
                else:
                    terminal.expect(command, printed)

    assert any(each.startswith("sgr-") for each in terminal.ids), "no command was followed"
    os.killpg(demo.pid, signal.SIGINT)
    demo.communicate(timeout=30)
