"""The chart's pod, under runc. There is no kubelet, so this module does its part."""

import json
import secrets
import signal
import subprocess
from urllib.parse import urlsplit

from e2e.image.build import IMAGE_CONFIG, IMAGE_ROOT, container_tools
from e2e.image.service_account import MOUNT_PATH, ServiceAccountVolume
from e2e.stack import loopback
from e2e.stack.cluster import RELEASE, RELEASE_NAMESPACE
from e2e.stack.operator import container_environment, log_path
from e2e.stack.process import Process, isolated_environment

_KERNEL_MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc"},
    {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["mode=755"]},
]


class Pod:
    """Runs the installed Deployment's container for the length of a `with` block.

    Unlike a real pod it shares the machine's network, and has no seccomp profile or resource limit.
    """

    def __init__(self, cluster, folder):
        self._cluster = cluster
        self._folder = folder
        deployment = cluster.get("deployment", RELEASE, f"--namespace={RELEASE_NAMESPACE}")
        self._spec = deployment["spec"]["template"]["spec"]
        (self.container,) = self._spec["containers"]
        self._image = json.loads(IMAGE_CONFIG.read_text())
        self._name = f"{RELEASE}-{secrets.token_hex(4)}"
        self._runc = [container_tools() / "bin/runc", f"--root={folder}/runc"]
        self.service_account = ServiceAccountVolume(
            cluster, self._spec["serviceAccountName"], folder / "service-account"
        )

    def __enter__(self):
        (self._folder / "config.json").write_text(json.dumps(self._runtime_config()))
        self.process = Process(
            [*self._runc, "run", f"--bundle={self._folder}", self._name],
            isolated_environment(self._folder),
            log_path(self._cluster),
            # runc passes this one on, whereas SIGKILL would leave the container running.
            orphan_signal=signal.SIGTERM,
        )
        try:
            self.process.wait_until(lambda: self.passes("readinessProbe"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        subprocess.run([*self._runc, "delete", "--force", self._name], check=True)
        self.process.kill()

    def passes(self, probe):
        request = self.container[probe]["httpGet"]
        ports = {each["name"]: each["containerPort"] for each in self.container["ports"]}
        return loopback.answers(f"http://127.0.0.1:{ports[request['port']]}{request['path']}")

    def exec(self, *command):
        """Like `kubectl exec`. Returns the finished process."""
        command = [*self._runc, "exec", self._name, *command]
        return subprocess.run(command, input="", capture_output=True, text=True, timeout=60)

    def _runtime_config(self):
        security = self._spec["securityContext"] | self.container["securityContext"]
        user, group = map(int, self._image["User"].split(":"))
        assert security["capabilities"] == {"drop": ["ALL"]}, "this pod can grant no capability"
        return {
            "ociVersion": "1.0.2",
            "hostname": self._name,
            "root": {"path": str(IMAGE_ROOT), "readonly": security["readOnlyRootFilesystem"]},
            "process": {
                "args": self.container.get("command", self._image["Entrypoint"])
                + self.container["args"],
                "env": [f"{name}={value}" for name, value in self._environment().items()],
                "cwd": self._image.get("WorkingDir") or "/",
                "user": {
                    "uid": security.get("runAsUser", user),
                    "gid": security.get("runAsGroup", group),
                },
                "capabilities": {},
                "noNewPrivileges": not security["allowPrivilegeEscalation"],
            },
            "mounts": [*_KERNEL_MOUNTS, *self._volume_mounts()],
            "linux": {"namespaces": [{"type": each} for each in ("pid", "ipc", "uts", "mount")]},
        }

    def _environment(self):
        api_server = urlsplit(self._cluster.url)
        return (
            dict(each.split("=", 1) for each in self._image["Env"])
            | {"HOSTNAME": self._name}
            | {"KUBERNETES_SERVICE_HOST": api_server.hostname}
            | {"KUBERNETES_SERVICE_PORT": api_server.port}
            | container_environment(self._cluster, self.container)
        )

    def _volume_mounts(self):
        yield _bind(self.service_account.folder, MOUNT_PATH, read_only=True)
        volumes = {each["name"]: each for each in self._spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            assert "emptyDir" in volumes[mount["name"]], "this pod can mount only an emptyDir"
            folder = self._folder / "volumes" / mount["name"]
            folder.mkdir(parents=True)
            folder.chmod(0o777)
            yield _bind(folder, mount["mountPath"], read_only=mount.get("readOnly", False))


def _bind(source, destination, *, read_only):
    options = ["bind", "ro" if read_only else "rw"]
    return {"destination": destination, "type": "bind", "source": str(source), "options": options}
