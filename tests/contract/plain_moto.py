"""moto in a process of its own, since tests.support.moto_ec2 corrects it for a whole process."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.faults import FaultLayer
from tests.support.server import EC2Server


@contextmanager
def plain_moto():
    """Its URL. The process ends when its input closes, so it cannot outlive this one."""
    with subprocess.Popen(
        [sys.executable, "-m", __name__],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield process.stdout.readline().strip()


if __name__ == "__main__":
    from moto.moto_server.werkzeug_app import create_backend_app

    app = create_backend_app("ec2")
    app.config["PROPAGATE_EXCEPTIONS"] = False  # HTTP 500, as from its own server
    with EC2Server(FaultLayer(app)) as server:
        print(server.url, flush=True)
        sys.stdin.read()
