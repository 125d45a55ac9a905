"""The warnings that only a finished forecast shows."""

from collections.abc import Iterator
from dataclasses import replace

from sg_operator.cli.files.findings import Finding
from sg_operator.cli.files.manifests import Manifests
from sg_operator.cli.files.selectors import unmatched_selectors
from sg_operator.cli.planning.forecast import Forecast, GroupForecast
from sg_operator.model.mistakes.warnings import Code, SpecWarning, no_room_for_tags


def with_cautions(forecast: Forecast, found: Manifests) -> Forecast:
    outside_the_files = set(forecast.objects.values()) - {each.key for each in found.groups}
    incomplete = {key.namespace for key in outside_the_files}
    findings = [
        *forecast.findings,
        *unmatched_selectors(found.groups, lambda _, scope: scope not in incomplete),
        *(finding for group in forecast.groups for finding in _lack_of_room(group)),
    ]
    return replace(forecast, findings=findings)


def _lack_of_room(group: GroupForecast) -> Iterator[Finding]:
    source, live = group.placement.manifest.source, group.placement.group
    if warning := no_room_for_tags(live.tags if live else (), group.preview.tags.put):
        yield source.warning(warning)
    for each in group.overruns:
        message = f"{each}: split the group, or have the quota raised"
        path = f"spec.{each.direction}Rules"
        yield source.warning(SpecWarning(Code.NO_ROOM_FOR_RULES, path, message))
