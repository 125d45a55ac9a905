"""The objects of others' kinds that the operator watches."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sg_operator.model.base.key import Key


class Namespace(NamedTuple):
    key: Key
    uid: str
    version: str
    labels: Mapping[str, str]

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> "Namespace":
        meta, key = body["metadata"], Key.of(body, "Namespace")
        return cls(key, meta["uid"], meta["resourceVersion"], meta.get("labels", {}))


class Vpc(NamedTuple):
    """Enough of ACK's VPC object to notice that it has changed."""

    key: Key
    uid: str
    version: str
    vpc_id: str | None

    @classmethod
    def parse(cls, body: Mapping[str, Any], earlier: object = None) -> "Vpc":
        meta, vpc_id = body["metadata"], body.get("status", {}).get("vpcID")
        return cls(Key.of(body, "VPC"), meta["uid"], meta["resourceVersion"], vpc_id)
