"""OpenTofu's plan stays clean while a rule set comes and goes on its group."""

import json

from bench.opentofu import Workspace
from e2e.stack.cluster import Cluster
from e2e.stack.operator import VALUES, Operator
from tests.support.builders.manifests import rule_set
from tests.support.builders.specs import OFFICE, ingress, tcp

_CONFIGURATION = f"""
resource "aws_security_group" "theirs" {{
  name        = "theirs"
  description = "Owned by OpenTofu"
  vpc_id      = var.vpc_id
}}

resource "aws_vpc_security_group_ingress_rule" "ssh" {{
  security_group_id = aws_security_group.theirs.id
  description       = "theirs"
  ip_protocol       = "tcp"
  from_port         = 22
  to_port           = 22
  cidr_ipv4         = "{OFFICE}"
}}
"""


def measure(server, folder):
    """Return the group's ports at each moment. It raises at the first plan that shows a change."""
    tofu, ports = Workspace(server, folder / "opentofu", configuration=_CONFIGURATION), {}
    tofu.run("apply", "-auto-approve")

    def check(moment):
        tofu.run("plan", "-detailed-exitcode")
        (group,) = (e for e in server.faults.backend.groups().values() if e.name == "theirs")
        ports[moment] = [each.from_port for each in group.rules]

    check("before")
    with Cluster(folder) as cluster:
        cluster.install_chart(VALUES)
        with Operator(cluster, server):
            manifest = rule_set("ours", {"groupName": "theirs"}, ingress(tcp(22), tcp(443)))
            cluster.kubectl("apply", "--filename=-", stdin=json.dumps(manifest))
            cluster.kubectl("wait", "--for=condition=Ready", "sgrules/ours")
            check("during")
            cluster.kubectl("delete", "sgrules/ours")
            check("after")
    assert ports == {"before": [22], "during": [22, 443], "after": [22]}
    return ports
