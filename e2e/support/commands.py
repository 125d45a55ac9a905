"""The read-only commands, as a user runs them."""

import subprocess
import sys
from pathlib import Path


def sg_operator(cluster, ec2, *arguments, **variables):
    return subprocess.run(
        [Path(sys.executable).with_name("sg-operator"), *arguments],
        env=cluster.environment | ec2.environment(access_key="reader") | variables,
        capture_output=True,
        text=True,
        check=False,
    )
