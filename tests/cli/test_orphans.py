"""Runs against a cluster are in e2e/cli/test_orphans.py."""

from sg_operator.model.live import Owner


def test_without_a_cluster_no_group_is_called_an_orphan(ec2, cli):
    ec2.seed_group("web", tags=Owner("prod", "shop", "web").tags)
    result = cli("orphans", "--cluster-name", "prod")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "set KUBECONFIG" in result.stderr
