"""The programs that the stack runs, installed from conda-forge on first use.

`python -m e2e.stack.tools` installs the Kubernetes ones and prints their folder.
E2E_KUBERNETES_VERSION chooses their version, as in `make test E2E_KUBERNETES_VERSION=1.30`.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

KUBERNETES_VERSION = os.environ.get("E2E_KUBERNETES_VERSION") or "1.34"
KUBERNETES = (
    "etcd",
    f"kubernetes-server={KUBERNETES_VERSION}",
    f"kubernetes-client={KUBERNETES_VERSION}",
    "kubernetes-helm",
)


def cache_folder():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sg-operator"
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def conda_prefix(*specs):
    """Return a cached environment that holds these packages. Programs are in its `bin`."""
    prefix = cache_folder() / hashlib.sha256(" ".join(sorted(specs)).encode()).hexdigest()[:12]
    complete = prefix / ".complete"
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Installing {', '.join(specs)} into {prefix}", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            installer = Path(__file__).with_name("conda.py")
            # -P keeps this folder's modules from shadowing the standard library's.
            subprocess.run([sys.executable, "-P", installer, prefix, *specs], check=True)
            complete.touch()
    return prefix


def kubernetes_tool(name):
    """Return the path of etcd, kube-apiserver, kube-controller-manager, kubectl or helm."""
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and (Path(assets) / name).exists():
        return Path(assets).resolve() / name
    return conda_prefix(*KUBERNETES) / "bin" / name


if __name__ == "__main__":
    print(kubernetes_tool("helm").parent)
