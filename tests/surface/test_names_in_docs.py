"""The files and the code that the contributors' pages name exist."""

import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/design/*.md")),
    *sorted(ROOT.glob("docs/development/*.md")),
]
CODE = "operator", "tests", "e2e", "bench", "tools", "helm", "crds", "docs", ".github"

OF_OTHER_SYSTEMS = {"NotAction", "NotResource", "ResourceQuota"}

PATH = re.compile(r"[a-z_][\w/-]*(/|\.(py|md|txt|yaml|json))")
IDENTIFIER = re.compile(r"\w*_\w+|(?:[A-Z][a-z0-9]+)+(?:\.\w+)?")


@cache
def files():
    return [path for top in CODE for path in (ROOT / top).rglob("*") if path.suffix != ".pyc"]


@cache
def words_in_code():
    sources = [path for path in files() if path.suffix in (".py", ".yaml")] + [ROOT / "Makefile"]
    return {word for path in sources for word in re.findall(r"\w+", path.read_text())}


def exists(name):
    """A path may start at any folder, since a page leaves out those that it has just named."""
    if PATH.fullmatch(name):
        ending = "/" + name.rstrip("/")
        return (ROOT / name).exists() or any(str(path).endswith(ending) for path in files())
    return not IDENTIFIER.fullmatch(name) or set(name.split(".")) <= words_in_code()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_path_and_identifier_exists(page):
    names = re.findall(r"`([^`\n]+)`", page.read_text())
    assert [name for name in names if not (exists(name) or name in OF_OTHER_SYSTEMS)] == []
