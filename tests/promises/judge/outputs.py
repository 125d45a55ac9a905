"""At rest, the ConfigMaps and pod policies that objects ask for exist, and name their groups."""

from tests.promises.judge import manifest
from tests.promises.judge.verdicts import NotConverged, require


def check_outputs(scene, record):
    for key, body in scene.objects.items():
        if manifest.is_paused(body):
            _check_untouched(key, scene, record)
        elif manifest.is_deleting(body):
            if any(kind == "SecurityGroupPolicy" for kind, _, _ in _owned_by(body, scene)):
                raise NotConverged(f"{key} is being deleted, but still has its pod policy")
        elif not manifest.is_invalid(body):  # which cannot tell what it asks for
            _check_published(key, body, scene)


def _check_untouched(key, scene, record):
    """Those of an object that has been paused since the last rest."""
    if all(key in e.objects and manifest.is_paused(e.objects[key]) for e in record.moments):
        then, now = (_owned_by(scene.objects[key], e) for e in (record.moments[-1], scene))
        require(then == now, 5, f"{key} is paused, but its outputs went from {then} to {now}")


def _check_published(key, body, scene):
    (namespace, name), spec = key, body["spec"]
    wanted = set()
    if "export" in spec:
        wanted.add(("ConfigMap", namespace, spec["export"]["configMapName"]))
    if "podSelector" in spec:
        wanted.add(("SecurityGroupPolicy", namespace, name))
    owned = _owned_by(body, scene)
    synced = manifest.ready_of(body)["reason"] == "Synced"
    if owned.keys() - wanted or (synced and wanted - owned.keys()):
        raise NotConverged(f"{key} has the outputs {list(owned)}, not {wanted}")
    for output in owned.values():
        if body["status"].get("id") not in (None, _group_in(output)):
            raise NotConverged(f"{output} does not name the group of {key}")


def _owned_by(body, scene):
    return {
        key: output
        for key, output in scene.outputs.items()
        for owner in output["metadata"].get("ownerReferences", ())
        if owner["uid"] == body["metadata"]["uid"]
    }


def _group_in(output):
    if output["kind"] == "ConfigMap":
        return output["data"]["id"]
    [group_id] = output["spec"]["securityGroups"]["groupIds"]
    return group_id
