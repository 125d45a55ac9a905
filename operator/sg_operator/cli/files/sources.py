"""Finds the documents in files, folders and standard input."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from sg_operator.cli.files import kustomize
from sg_operator.cli.files.documents import DocumentError, line_of, read_documents
from sg_operator.cli.files.findings import Finding, Severity
from sg_operator.model.mistakes.warnings import SpecWarning

MAX_FILE_BYTES = 16 * 1024 * 1024
_SUFFIXES = (".yaml", ".yml", ".json")


class Source(NamedTuple):
    """An object as it is written."""

    file: str
    line: int
    body: Any
    of_kustomize: bool = False  # from a file that need not hold Kubernetes objects

    def error(self, path: str, message: str) -> Finding:
        """An error about one field of this object, with the field's line."""
        line = line_of(self.body, path, self.line)
        return Finding(Severity.ERROR, self.file, line, path, message)

    def warning(self, warning: SpecWarning) -> Finding:
        """A warning about one field of this object, with the field's line."""
        finding = self.error(warning.path, warning.message)
        return finding._replace(severity=Severity.WARNING, code=warning.code)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def read_sources(paths: Iterable[str], report: Callable[[Finding], None]) -> Iterator[Source]:
    """Every document in these files and folders. `report` gets what cannot be read.

    Each file is read once, however many paths lead to it.
    """

    def unreadable(error: OSError, name: str = "") -> None:
        message = f"cannot read it: {error.strerror}"
        report(Finding(Severity.ERROR, name or error.filename, None, "", message))

    files: dict[str, str] = {}  # by real path
    of_kustomize: set[str] = set()
    for path in paths:
        for file in _files_in(path, unreadable) if path != "-" and Path(path).is_dir() else [path]:
            files.setdefault(file if file == "-" else os.path.realpath(file), file)
            if kustomize.is_kustomization(file):
                of_kustomize.add(os.path.realpath(file))
                with suppress(OSError, DocumentError):  # reported when the file is read below
                    for _, body in read_documents(_content(file)):
                        of_kustomize.update(kustomize.supporting_files(file, body))
    for real_path, file in files.items():
        name = "<stdin>" if file == "-" else file
        try:
            for line, body in read_documents(_content(file)):
                yield Source(name, line, body, real_path in of_kustomize)
        except OSError as error:
            unreadable(error, name)
        except DocumentError as error:
            report(Finding(Severity.ERROR, name, error.line, "", str(error)))


def _files_in(folder: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """The manifests and kustomizations under a folder, sorted, and without hidden ones."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = sorted(subfolder for subfolder in folders if not subfolder.startswith("."))
        for name in sorted(names):
            fits = name.lower().endswith(_SUFFIXES) or kustomize.is_kustomization(name)
            if fits and not name.startswith("."):
                yield str(Path(parent, name))


def _content(path: str) -> bytes:
    """The bytes of a file, or of standard input for `-`. Raises DocumentError if too large."""
    if path == "-":
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    else:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise DocumentError(None, f"larger than {MAX_FILE_BYTES >> 20} MiB: split it")
    return data
