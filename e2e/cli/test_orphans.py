"""`sg-operator orphans` against a real API server."""

import re
import shlex

import pytest

from e2e.support.commands import sg_operator
from sg_operator.model.live import Owner

pytestmark = pytest.mark.strict_ec2


def test_the_printed_command_gives_an_orphan_its_object_back(cluster, ec2, namespace):
    seed, name = ec2.faults.backend.seed_group, f"lost-{namespace}"
    lost = seed(f"$(x) {namespace}", tags=Owner(name, namespace, "web.v2").tags)
    odd = seed(f"odd {namespace}", tags=Owner(name, "$(x)\n", "; y").tags)
    seed(f"foreign {namespace}", tags=Owner(f"{name}-2", namespace, "db").tags)

    found = sg_operator(cluster, ec2, "orphans", "--cluster-name", name).stdout
    assert "2 orphans among 2 groups" in found
    assert f"aws --region us-east-1 ec2 delete-security-group --group-id {lost.id}\n" in found
    commands = re.findall(r"re-attach: \S+ sg-operator (.*) \| kubectl apply -f -", found)
    assert commands[0] == f"export --group-id {odd.id}"

    manifest = sg_operator(cluster, ec2, *shlex.split(commands[1])).stdout
    cluster.kubectl("apply", "-f", "-", stdin=manifest)
    found = sg_operator(cluster, ec2, "orphans", "--cluster-name", name).stdout
    assert "1 orphan among 2 groups" in found
    assert lost.id not in found


def test_a_refused_list_is_an_error(cluster, ec2, namespace):
    ec2.faults.backend.seed_group(namespace, tags=Owner(namespace, namespace, "web").tags)
    cluster.kubectl("create", "serviceaccount", "nobody", "-n", namespace)
    token = cluster.kubectl("create", "token", "nobody", "-n", namespace).stdout.strip()
    kubeconfig = str(cluster.write_kubeconfig("nobody", token))

    result = sg_operator(
        cluster, ec2, "orphans", "--cluster-name", namespace, KUBECONFIG=kubeconfig
    )
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "cannot list the cluster's SecurityGroups" in result.stderr
    assert "403" in result.stderr
