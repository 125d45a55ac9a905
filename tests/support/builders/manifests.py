"""Whole objects, as a user writes them."""

from sg_operator.model.base.names import API_VERSION, KIND


def group(name, spec=None, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}
