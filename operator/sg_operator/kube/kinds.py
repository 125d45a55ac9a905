"""The kinds of object that the operator watches, and where the API server lists them."""

from collections.abc import Sequence
from typing import NamedTuple

from sg_operator.model.base.names import (
    ACK_GROUP,
    ACK_VERSION,
    CLASS_KIND,
    CLASS_PLURAL,
    GROUP,
    KIND,
    PLURAL,
    VERSION,
)

EVERYWHERE = ""  # in place of a namespace


class Kind(NamedTuple):
    name: str
    group: str
    version: str
    plural: str
    namespaced: bool
    optional: bool = False  # its CRD may come and go, and without it there are no objects

    @property
    def api_path(self) -> str:
        return f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"

    def path(self, scope: str) -> str:
        within = f"/namespaces/{scope}" if scope else ""
        return f"{self.api_path}{within}/{self.plural}"

    def scopes(self, namespaces: Sequence[str]) -> list[str]:
        """Each scope is listed and watched with requests of its own."""
        return sorted(set(namespaces)) if self.namespaced and namespaces else [EVERYWHERE]


GROUPS = Kind(KIND, GROUP, VERSION, PLURAL, namespaced=True)
CLASSES = Kind(CLASS_KIND, GROUP, VERSION, CLASS_PLURAL, namespaced=False)
NAMESPACES = Kind("Namespace", "", "v1", "namespaces", namespaced=False)
VPCS = Kind("VPC", ACK_GROUP, ACK_VERSION, "vpcs", namespaced=True, optional=True)
