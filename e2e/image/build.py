"""`python -m e2e.image.build` runs `make image` with buildah, on a base made by debootstrap."""

import json
import os
import resource
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from e2e.stack import debian
from e2e.stack.cluster import ROOT
from e2e.stack.tools import cache_folder, conda_prefix

# The release whose own Python is the Dockerfile's. A test fails when the two differ.
DEBIAN_RELEASE = "trixie"
# The result: the image's files, and its OCI configuration (entry point, user, environment).
IMAGE_ROOT = ROOT / ".cache/image/root"
IMAGE_CONFIG = ROOT / ".cache/image/config.json"


def main():
    if os.geteuid() != 0:
        sys.exit("make test-image needs root, for debootstrap and runc. Run it as root or in a VM.")
    if missing := [name for name in ("apt-get", "wget") if not shutil.which(name)]:
        sys.exit(f"make test-image needs Debian or Ubuntu, with wget. Not found: {missing[0]}")
    shutil.rmtree(IMAGE_ROOT.parent, ignore_errors=True)
    IMAGE_ROOT.parent.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=IMAGE_ROOT.parent) as storage:
        build(Buildah(Path(storage)))


def container_tools():
    """The prefix that holds buildah, runc and their default policies."""
    return conda_prefix("buildah", "runc")


def build(buildah):
    base = buildah.run("from", "scratch")
    buildah.run("add", "--quiet", base, base_files(), "/")
    buildah.run("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base)
    buildah.run("commit", "--quiet", "--rm", buildah.policy, base, "base")

    flags = ["--isolation=chroot", "--pull=never", buildah.policy, *_limits(), *_trusted_cas()]
    make = ["make", "image", f"ENGINE={shlex.join(buildah.command)}", "IMAGE=sg-operator"]
    make += ["BASE_IMAGE=localhost/base", f"IMAGE_FLAGS={shlex.join(flags)}"]
    subprocess.run(make, cwd=ROOT, env=buildah.environment, check=True)

    container = buildah.run("from", "--pull=never", buildah.policy, "localhost/sg-operator")
    Path(buildah.run("mount", container)).rename(IMAGE_ROOT)
    image = json.loads(buildah.run("inspect", "--type=image", "localhost/sg-operator"))
    IMAGE_CONFIG.write_text(json.dumps(image["OCIv1"]["config"]))


class Buildah:
    """Keeps its images in `folder`, apart from the user's."""

    def __init__(self, folder):
        tools = container_tools()
        self.command = [str(tools / "bin/buildah"), "--storage-driver=vfs"]
        self.command += [f"--root={folder}/images", f"--runroot={folder}/state"]
        self.policy = f"--signature-policy={tools}/etc/containers/policy.json"
        # buildah looks for netavark even when it sets up no network.
        helpers = json.dumps([str(_debian_tools() / "usr/lib/podman")])
        settings = folder / "containers.conf"
        settings.write_text(f"[engine]\nhelper_binaries_dir = {helpers}\n")
        self.environment = os.environ | {"CONTAINERS_CONF": str(settings)}

    def run(self, *arguments):
        command = [*self.command, *arguments]
        return subprocess.check_output(command, env=self.environment, text=True).strip()


def base_files():
    """A minimal Debian with Python. It is made once, and kept in the cache."""
    base = cache_folder() / f"debian-{DEBIAN_RELEASE}"
    if not base.exists():
        print(f"Installing Debian {DEBIAN_RELEASE} into {base}", file=sys.stderr, flush=True)
        tools = _debian_tools()
        unfinished = Path(tempfile.mkdtemp(prefix=f"{base.name}-", dir=base.parent))
        unfinished.chmod(0o755)
        command = [
            tools / "usr/sbin/debootstrap",
            "--variant=minbase",
            "--include=python3,python3-venv,ca-certificates",
            f"--keyring={tools}/usr/share/keyrings/debian-archive-keyring.gpg",
            *(DEBIAN_RELEASE, unfinished),
        ]
        # In a mount namespace of its own, an interrupted run leaves no /proc mounted in the cache.
        environment = os.environ | {"DEBOOTSTRAP_DIR": str(tools / "usr/share/debootstrap")}
        subprocess.run(["unshare", "--mount", *command], env=environment, check=True)
        shutil.rmtree(unfinished / "var/cache/apt/archives")
        unfinished.rename(base)
    return base


def _debian_tools():
    folder = cache_folder() / "image-tools"
    complete = folder / ".complete"
    if not complete.exists():
        debian.unpack(folder, "debootstrap", "debian-archive-keyring", "netavark")
        complete.touch()
    return folder


def _limits():
    """buildah's default limits may be higher than this process is allowed to set."""
    for name, limit in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
        soft, hard = resource.getrlimit(limit)
        yield f"--ulimit={name}={soft}:{hard}"


def _trusted_cas():
    """Let the build trust what this machine trusts, such as a package mirror's CA."""
    bundle = ssl.get_default_verify_paths().cafile
    return [
        f"--volume={bundle}:/etc/ssl/certs/ca-certificates.crt:ro",
        *("--env=UV_SYSTEM_CERTS=1", "--unsetenv=UV_SYSTEM_CERTS"),
    ]


if __name__ == "__main__":
    main()
