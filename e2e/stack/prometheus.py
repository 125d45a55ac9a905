"""A real Prometheus on loopback, and promtool."""

import json
import shutil
import subprocess
from urllib.parse import urlencode

from e2e.stack import debian, loopback
from e2e.stack.process import Process, isolated_environment
from e2e.stack.tools import cache_folder, conda_prefix

JOB = "sg-operator-metrics"


class Prometheus:
    def __init__(self, folder, target, rule_file):
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(rule_file)],
            "scrape_configs": [{"job_name": JOB, "static_configs": [{"targets": [target]}]}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self._port = loopback.ReservedPort()
        program = conda_prefix("prometheus") / "bin/prometheus"
        command = [program, f"--web.listen-address={self._port.address}"]
        self._process = Process(command, isolated_environment(folder), folder / "prometheus.log")

    def __enter__(self):
        self._process.wait_until(lambda: loopback.answers(f"http://{self._port.address}/-/ready"))
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._port.release()

    def api(self, path, **query):
        """Raises OSError if Prometheus refuses the request."""
        url = f"http://{self._port.address}/api/v1/{path}?{urlencode(query)}"
        return json.loads(loopback.get(url))["data"]


def promtool():
    """The one on PATH, else Debian's, unpacked into the cache; conda-forge has only the server.

    None where there is neither.
    """
    folder = cache_folder() / "promtool"
    unpacked = folder / "usr/bin/promtool"
    if found := shutil.which("promtool") or (unpacked.exists() and unpacked):
        return found
    if not shutil.which("apt-get"):
        return None
    try:
        debian.unpack(folder, "promtool")
    except subprocess.CalledProcessError:
        debian.unpack(folder, "prometheus")  # older releases have it in the server's package
    return unpacked
