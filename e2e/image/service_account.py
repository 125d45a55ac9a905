"""The folder in which a kubelet gives a pod its token, the cluster's CA and its namespace."""

import json
import secrets
import shutil
from base64 import urlsafe_b64decode
from dataclasses import dataclass

from e2e.stack.cluster import RELEASE_NAMESPACE

MOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_SCOPE = f"--namespace={RELEASE_NAMESPACE}"


@dataclass(frozen=True)
class Token:
    value: str
    secret: str  # the token is valid while this Secret exists

    def made(self, request):
        """Whether an entry of the audit log was authenticated by this token."""
        claims = json.loads(urlsafe_b64decode(self.value.split(".")[1] + "=="))
        used = request["user"]["extra"]["authentication.kubernetes.io/credential-id"]
        return used == [f"JTI={claims['jti']}"]


class ServiceAccountVolume:
    def __init__(self, cluster, account, folder):
        self.folder = folder
        self._cluster = cluster
        self._account = account
        folder.mkdir()
        for name in ("token", "ca.crt", "namespace"):
            (folder / name).symlink_to(f"..data/{name}")
        self.rotate()

    def rotate(self):
        """Write a new token as a kubelet does: into a new folder, which `..data` then links to."""
        name = f"token-{secrets.token_hex(4)}"
        self._cluster.kubectl("create", "secret", "generic", name, _SCOPE)
        binding = ("--bound-object-kind=Secret", f"--bound-object-name={name}")
        issued = self._cluster.kubectl("create", "token", self._account, _SCOPE, *binding)
        self.token = Token(issued.stdout.strip(), name)

        files = self.folder / f"..{name}"
        files.mkdir()
        (files / "token").write_text(self.token.value)
        (files / "namespace").write_text(RELEASE_NAMESPACE)
        shutil.copyfile(self._cluster.folder / "ca.crt", files / "ca.crt")
        link = self.folder / "..data_tmp"
        link.symlink_to(files.name)
        link.replace(self.folder / "..data")
        for outdated in set(self.folder.glob("..token-*")) - {files}:
            shutil.rmtree(outdated)

    def revoke(self, token):
        self._cluster.kubectl("delete", "secret", token.secret, _SCOPE)
