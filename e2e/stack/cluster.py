"""etcd and kube-apiserver on loopback, with kubectl and helm pointed at them."""

import json
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from e2e.stack import authority, loopback
from e2e.stack.process import Process, isolated_environment
from e2e.stack.tools import kubernetes_tool
from e2e.stack.wait import eventually

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
RELEASE = "sg-operator"
RELEASE_NAMESPACE = "sg-operator"
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


class CommandFailed(AssertionError):
    """An AssertionError, so that `eventually` takes it for "not yet"."""


class Cluster:
    """Runs for the length of a `with` block, and keeps all its files in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.operator = None  # the one that was started last
        self.installation = 1  # each has a new service account, which voids the old tokens
        self._ports = {name: loopback.ReservedPort() for name in ("api", "etcd", "peer")}
        self._processes = {}
        self._chart_values = None
        self.url = f"https://{self._ports['api'].address}"

        authority.write_certificates(folder)
        token = secrets.token_hex()
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        (folder / "audit-policy.json").write_text(json.dumps(_AUDIT_POLICY))
        self.kubeconfig = self.write_kubeconfig("admin", token)
        self.environment = isolated_environment(folder) | {"KUBECONFIG": str(self.kubeconfig)}

    def __enter__(self):
        try:
            self._start_etcd()
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        # The data is thrown away, so a graceful shutdown would only take longer.
        for process in reversed(self._processes.values()):
            process.kill()
        for port in self._ports.values():
            port.release()

    def kubectl(self, *arguments, stdin=None, check=True):
        """Return the finished process. With `check`, a failure raises CommandFailed."""
        return self._run("kubectl", arguments, stdin, check)

    def helm(self, *arguments, stdin=None, check=True):
        return self._run("helm", arguments, stdin, check)

    def get(self, *arguments):
        """`kubectl get`, parsed."""
        return json.loads(self.kubectl("get", *arguments, "--output=json").stdout)

    def service_account_requests(self):
        """What the API server has logged of them so far. A watch counts once, as it starts."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        return [
            each
            for each in map(json.loads, lines)
            if each["verb"] != "watch" or each["stage"] == "ResponseStarted"
        ]

    def install_chart(self, values):
        """Install the release or upgrade it to exactly these values."""
        if values == self._chart_values:
            return
        self.helm(
            *("upgrade", "--install", RELEASE, CHART, "--values=-"),
            *(f"--namespace={RELEASE_NAMESPACE}", "--create-namespace"),
            stdin=json.dumps(values),
        )
        eventually(lambda: self.kubectl("get", "securitygroups"))
        self._chart_values = values

    @contextmanager
    def chart_uninstalled(self):
        """Stop the operator and uninstall the release. It is installed again on exit."""
        if self.operator:
            self.operator.stop()
        self.helm("uninstall", RELEASE, f"--namespace={RELEASE_NAMESPACE}")
        values, self._chart_values = self._chart_values, None
        self.installation += 1
        try:
            yield
        finally:
            self.install_chart(values)

    def write_kubeconfig(self, user, token):
        server = {"server": self.url, "certificate-authority": str(self.folder / "ca.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": user}}],
            "current-context": "local",
        }
        path = self.folder / f"{user}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config))
        return path

    def start_api_server(self):
        """Start it unless it runs. After a stop it has the same port and the same objects."""
        server = self._start(
            "kube-apiserver",
            f"--etcd-servers=http://{self._ports['etcd'].address}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._ports['api'].number}",
            "--permit-address-sharing",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--enable-priority-and-fairness=false",
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
        )
        tls = authority.trusting(self.folder)
        server.wait_until(lambda: loopback.answers(f"{self.url}/readyz", tls))

    def stop_api_server(self):
        self._processes["kube-apiserver"].kill()

    def back_up_etcd(self):
        """Return the path of a new snapshot."""
        snapshot = self.folder / f"{secrets.token_hex(4)}.snapshot"
        endpoint = f"--endpoints=http://{self._ports['etcd'].address}"
        self._run("etcdctl", (endpoint, "snapshot", "save", snapshot), None, check=True)
        return snapshot

    def restore_etcd(self, snapshot):
        """The revision goes back to the snapshot's, as it does unless it is bumped."""
        self.stop_api_server()
        self._processes["etcd"].kill()
        shutil.rmtree(self.folder / "etcd")
        peer = f"http://{self._ports['peer'].address}"
        restore = (
            *("snapshot", "restore", snapshot, f"--data-dir={self.folder / 'etcd'}"),
            *(f"--initial-cluster=default={peer}", f"--initial-advertise-peer-urls={peer}"),
        )
        tool = "etcdutl" if kubernetes_tool("etcdutl").exists() else "etcdctl"  # since etcd 3.5
        self._run(tool, restore, None, check=True)
        self._start_etcd()
        self.start_api_server()

    def start_controller_manager(self):
        """Make namespace deletion and garbage collection work from now on."""
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=namespace,garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
        )

    def _start_etcd(self):
        client, peer = (f"http://{self._ports[name].address}" for name in ("etcd", "peer"))
        etcd = self._start(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            # Even a single member waits for an election.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        )
        etcd.wait_until(lambda: loopback.answers(f"{client}/health"))

    def _start(self, tool, *arguments):
        if tool not in self._processes or not self._processes[tool].running:
            command = [kubernetes_tool(tool), *arguments]
            self._processes[tool] = Process(command, self.environment, self.folder / f"{tool}.log")
        return self._processes[tool]

    def _run(self, tool, arguments, stdin, check):
        __tracebackhide__ = True
        result = subprocess.run(
            [kubernetes_tool(tool), *arguments],
            env=self.environment,
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=120,
        )
        if check and result.returncode:
            raise CommandFailed(f"{tool} {' '.join(map(str, arguments))}\n{result.stderr}")
        return result
