"""`make demo`, as a newcomer runs it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from e2e.stack import loopback
from e2e.stack.cluster import ROOT
from e2e.stack.tools import kubernetes_tool

pytest_plugins = ["e2e.support.demo"]


def servers(folder):
    """The processes that work in a folder under this one, as all the demo's servers do."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append((process / "comm").read_text().strip())
    return sorted(found)


def assert_nothing_is_left(folder):
    assert servers(folder) == []
    assert list(folder.glob("sg-operator-demo-*")) == []


def test_the_demo_tells_its_story_and_exits_when_asked_to(make_demo, tmp_path):
    demo = make_demo(DEMO_EXIT="1")
    output, _ = demo.communicate()

    assert demo.returncode == 0, output
    *_, applied, opened, repaired, denied, healed, metrics, _ = output.split("==>")
    for example in (ROOT / "examples").glob("*.yaml"):
        assert re.search(rf"{example.stem} +sg-\w+ +True +Synced", applied)
    (stray_rule,) = re.findall(r"0\.0\.0\.0/0 +(sgr-\w+)", opened)
    assert len(re.findall(r"in +tcp 5432 +(10\.0\.|sg-)", repaired)) == 2
    assert not re.search(rf"0\.0\.0\.0/0 +{stray_rule}", repaired)
    (group_id,) = re.findall(r"quarantine +(sg-\w+) +False +AccessDenied", denied)
    assert re.search(r"out +all +0\.0\.0\.0/0", denied)
    assert re.search(rf"quarantine +{group_id} +True +Synced", healed)
    assert "(none)" in healed
    assert "UnauthorizedOperation" in metrics
    assert_nothing_is_left(tmp_path)


def test_the_demo_stays_up_at_the_printed_addresses_until_ctrl_c(make_demo, tmp_path):
    demo = make_demo()
    output = demo.read_until("Press Ctrl-C")

    exported = dict(re.findall(r"export (\w+)=(\S+)", output))
    groups = subprocess.check_output(
        [kubernetes_tool("kubectl"), "get", "sg", "--output=name"],
        env={"KUBECONFIG": exported["KUBECONFIG"], "HOME": str(tmp_path)},
        text=True,
    )
    assert "/web\n" in groups
    assert exported["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    script = "import boto3; print(boto3.client('ec2').describe_security_groups())"
    assert "/web'" in subprocess.check_output(
        [sys.executable, "-c", script], env=exported, text=True
    )
    assert "sg_operator_" in loopback.get(re.search(r"curl (\S+)", output)[1])
    assert servers(tmp_path) == ["etcd", "kube-apiserver", "sg-operator"]

    os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
    rest, _ = demo.communicate(timeout=30)
    assert "Traceback" not in rest
    assert_nothing_is_left(tmp_path)


def test_a_demo_that_is_terminated_while_starting_leaves_nothing(make_demo, tmp_path):
    demo = make_demo()
    demo.read_until("==> helm install")
    assert "kube-apiserver" in servers(tmp_path)

    demo.terminate()
    rest, _ = demo.communicate(timeout=30)
    assert "Traceback" not in rest
    assert_nothing_is_left(tmp_path)
