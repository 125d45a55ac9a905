"""Runs commands as whole processes against the EC2 server, and says what each cost."""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import mean
from tempfile import TemporaryFile

from bench import machine
from e2e.stack.cluster import ROOT
from tests.support.server import REGION

ACCOUNT = "400000000001"  # also the access key, so the buckets start full
COMMAND = Path(sys.executable).with_name("sg-operator")
PLAIN_READ = sys.executable, "-m", "bench.plain_read"
PLAIN_READ_OF_RULES = *PLAIN_READ, "SecurityGroups", "SecurityGroupRules"


def emptied(server):
    """The server's EC2, less whatever another scenario left in the account."""
    server.faults.backend.regions.pop((ACCOUNT, REGION), None)
    return server.faults.backend


def run_in_turn(server, commands, turns=3, access_key=ACCOUNT):
    """By each command's name, its mean CPU and highest peak, and the bytes that it printed.

    The commands take turns, since a shared machine's speed drifts.
    """
    runs, printed = {name: [] for name in commands}, {}
    for _ in range(turns):
        for name, command in commands.items():
            cost, printed[name] = run_child(server, *command, access_key=access_key)
            runs[name].append(cost)
    return {name: _summary(costs) for name, costs in runs.items()}, printed


def _summary(costs):
    return costs[-1] | {
        "cpu_seconds": mean(cost["cpu_seconds"] for cost in costs),
        "peak_mib": max(cost["peak_mib"] for cost in costs),
    }


def run_child(server, *command, access_key=ACCOUNT):
    """The costs of a child process, start-up included, and what it prints."""
    env = server.environment(access_key) | {"AWS_DEFAULT_REGION": REGION}
    mark, peak = server.faults.mark(), 0
    with TemporaryFile() as output, TemporaryFile() as errors:
        child = subprocess.Popen(command, env=env, cwd=ROOT, stdout=output, stderr=errors)
        # The peak that wait4 gives would include this process's, from before the exec.
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(TypeError):  # it has just ended
                peak = machine.peak_mib(child.pid)
            time.sleep(0.02)
        _, status, usage = ended
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        assert child.returncode in (0, 2, 3), (command, errors.read(2000))  # 2 and 3 are answers
        printed = output.read()
    calls = server.faults.calls(since=mark)
    assert not any(each.is_write for each in calls)
    costs = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mib": peak, "calls": len(calls)}
    return costs | {"actions": Counter(each.action for each in calls)}, printed
