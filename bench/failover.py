"""How long EC2 goes without a writer when the leader ends. Run it with `python -m`."""

import signal
import tempfile
import time
from pathlib import Path

from e2e.stack.cluster import Cluster
from e2e.stack.operator import VALUES
from e2e.stack.wait import eventually
from e2e.support.objects import Objects
from e2e.support.replicas import Load, Replicas
from tests.support.faults import FaultLayer
from tests.support.server import EC2Server
from tests.support.strict_ec2 import StrictEC2

_RUNS = 3


def takeover_seconds(replicas, load, faults, number):
    """From the signal to the standby's first write."""
    leader, standby = replicas.elected()
    mark = faults.mark()
    with load.running():
        eventually(lambda: len(leader.writes(mark)) > 10)
        sent = time.monotonic()
        leader.process.send_signal(number)
        first, *_ = eventually(lambda: standby.writes(mark), timeout=60)
    leader.process.wait()
    assert load.breaches == []
    return first.time - sent


def main():
    faults = FaultLayer(StrictEC2())
    faults.latency(0.05)
    faults.throttle()
    with (
        tempfile.TemporaryDirectory(prefix="sg-operator-bench-") as folder,
        Cluster(Path(folder)) as cluster,
        EC2Server(faults) as ec2,
    ):
        cluster.install_chart(VALUES)
        with Replicas(cluster, ec2) as replicas:
            replicas.elected()
            load = Load(Objects(cluster, "default"), faults.backend)
            for number in (signal.SIGTERM, signal.SIGKILL):
                runs = [takeover_seconds(replicas, load, faults, number) for _ in range(_RUNS)]
                print(f"{number.name}: {', '.join(f'{each:.1f} s' for each in runs)}", flush=True)


if __name__ == "__main__":
    main()
