"""kustomize's own files, which lie among manifests and need not be Kubernetes objects."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
# Where a kustomization lists files other than its resources. A step through a list is implied.
_LISTINGS = (
    *("configurations", "crds", "openapi.path", "replacements.path"),
    *("patches.path", "patchesJson6902.path"),
    *("configMapGenerator.files", "secretGenerator.files"),
    *("helmCharts.valuesFile", "helmCharts.additionalValuesFiles"),
)


def is_kustomization(file: str) -> bool:
    return Path(file).name in _NAMES


def supporting_files(file: str, kustomization: object) -> Iterator[str]:
    """The real paths of the files that a kustomization lists, other than its resources."""
    for listing in _LISTINGS:
        for entry in _strings_at(kustomization, listing.split(".")):
            # A generator's file can be written as key=path.
            path = entry.split("=", 1)[-1] if listing.endswith(".files") else entry
            if path.isprintable():
                yield os.path.realpath(Path(file).parent / path)


def _strings_at(value: object, steps: list[str]) -> Iterator[str]:
    """The strings at a path of keys, looking into every item of each list on the way."""
    if isinstance(value, list):
        for item in value:
            yield from _strings_at(item, steps)
    elif steps and isinstance(value, Mapping):
        yield from _strings_at(value.get(steps[0]), steps[1:])
    elif not steps and isinstance(value, str):
        yield value
