"""The built image works as the chart's pod. `make test-image` builds it and runs these tests."""

import pytest

from e2e.image.build import IMAGE_CONFIG
from e2e.image.pod import Pod
from e2e.image.python import image_python_version
from e2e.stack.cluster import RELEASE_NAMESPACE, ROOT
from e2e.stack.loopback import ReservedPort
from e2e.stack.wait import eventually
from e2e.support.objects import Objects
from tests.support.account import Account

EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.yaml"))


@pytest.fixture(scope="module")
def chart(cluster, shared_ec2):
    """The chart with its defaults, but for the addresses and the credentials."""
    if not IMAGE_CONFIG.exists():
        pytest.fail("there is no image: run make test-image")
    aws = shared_ec2.environment()
    keys = [f"--from-literal={name}={aws.pop(name)}" for name in list(aws) if "_KEY" in name]
    cluster.kubectl("create", "secret", "generic", "aws", *keys, f"--namespace={RELEASE_NAMESPACE}")
    port = ReservedPort()
    cluster.install_chart(
        {
            "clusterName": "image",
            "listen": port.address,
            "credentialsSecret": "aws",
            "region": aws.pop("AWS_REGION"),
            "extraEnv": [{"name": name, "value": value} for name, value in aws.items()],
        }
    )
    yield
    port.release()


@pytest.fixture
def pod(chart, cluster, tmp_path):
    with Pod(cluster, tmp_path) as pod:
        yield pod
        pod.process.stop()  # which frees the Lease for the next test's pod


@pytest.fixture
def objects(cluster, namespace):
    return Objects(cluster, namespace)


@pytest.fixture
def account(ec2, namespace):
    return Account(ec2.client(), namespace)


def test_the_operator_is_confined_as_the_chart_asks(pod):
    def of_the_operator(name):
        return pod.exec("cat", f"/proc/1/{name}").stdout

    arguments = of_the_operator("cmdline").split("\0")[:-1]
    assert arguments[1:] == ["/opt/sg-operator/bin/sg-operator", *pod.container["args"]]
    assert "KUBERNETES_SERVICE_HOST=" in of_the_operator("environ")
    assert "KUBECONFIG" not in of_the_operator("environ")

    status = dict(line.split(":", 1) for line in of_the_operator("status").splitlines())
    assert status["Uid"].split() == status["Gid"].split() == ["65532"] * 4
    assert int(status["CapBnd"], 16) == 0
    assert int(status["NoNewPrivs"]) == 1

    # Anyone may write to /var/tmp, so only the mount can refuse.
    assert "Read-only file system" in pod.exec("touch", "/var/tmp/file").stderr
    assert pod.exec("touch", "/tmp/file").returncode == 0


def test_the_python_is_the_one_that_the_dockerfile_names(pod):
    version = pod.exec("python", "--version").stdout

    assert version.startswith(f"Python {image_python_version()}."), "update DEBIAN_RELEASE"


def test_it_reconciles_the_examples_and_ends_on_sigterm(pod, cluster, objects, account):
    objects.kubectl("apply", "--filename", ROOT / "examples")
    objects.kubectl("wait", "--for=condition=Ready", "--timeout=60s", "sg", *EXAMPLES)

    groups = account.group_ids()
    assert sorted(groups) == EXAMPLES
    assert account.lines()["database"] == {
        f"in tcp 5432 {groups['workers']}",
        "in tcp 5432 10.0.32.0/20 (reporting subnet)",
    }
    assert all(map(pod.passes, ("startupProbe", "livenessProbe", "readinessProbe")))

    assert pod.process.stop() == 0
    assert "Traceback" not in pod.process.log
    refused = [each for each in cluster.service_account_requests() if _code(each) == 403]
    assert refused == []


def test_it_survives_a_token_rotation(pod, cluster, objects, account):
    def is_enforced(port):
        rule = {"ipProtocol": "tcp", "fromPort": port, "ipRanges": [{"cidrIP": "10.0.0.0/8"}]}
        objects.apply({"web": {"description": "Rotation", "ingressRules": [rule]}})
        # The client library reads the token again once a minute.
        expected = {"web": {f"in tcp {port} 10.0.0.0/8"}}
        eventually(lambda: account.lines() == expected, timeout=120, interval=0.5)
        return objects.wait_for("Synced")

    def done_with(token):
        return {
            (each["verb"], each["objectRef"]["resource"])
            for each in cluster.service_account_requests()
            if "objectRef" in each and token.made(each) and _code(each) == 200
        }

    def whoami(token):
        return cluster.kubectl("auth", "whoami", f"--token={token.value}", check=False)

    volume = pod.service_account
    old = volume.token
    assert is_enforced(80)
    assert whoami(old).returncode == 0

    volume.rotate()
    volume.revoke(old)
    # An open watch is never authenticated again, so end it. This also empties the token cache.
    cluster.stop_api_server()
    cluster.start_api_server()
    assert "Unauthorized" in whoami(old).stderr

    assert is_enforced(443)
    eventually(lambda: ("watch", "securitygroups") in done_with(volume.token), timeout=120)
    # The last edit may have come with the list that precedes a watch. This one cannot.
    assert is_enforced(8443)
    assert {("patch", "securitygroups"), ("update", "leases")} <= done_with(volume.token)
    assert pod.process.running
    assert pod.passes("livenessProbe")
    assert old.value not in pod.process.log
    assert volume.token.value not in pod.process.log


def _code(request):
    return request["responseStatus"]["code"]
