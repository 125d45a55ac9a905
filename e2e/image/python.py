"""The Python of the Dockerfile's default base image.

`python -m e2e.image.python` installs that version from conda-forge and prints its path.
"""

import re

from e2e.stack.cluster import ROOT
from e2e.stack.tools import conda_prefix


def image_python_version():
    """Such as "3.13"."""
    dockerfile = (ROOT / "Dockerfile").read_text()
    found = re.search(r"^ARG BASE_IMAGE=python:(\d+\.\d+)", dockerfile, re.MULTILINE)
    if not found:
        raise LookupError("the Dockerfile has no line `ARG BASE_IMAGE=python:X.Y...`")
    return found[1]


if __name__ == "__main__":
    print(conda_prefix(f"python={image_python_version()}") / "bin/python")
