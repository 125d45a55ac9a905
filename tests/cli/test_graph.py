import re
from pathlib import Path

from tests.support.strict_ec2 import Rule

ROOT = Path(__file__).parents[2]


def test_the_manual_shows_the_examples_graph(cli):
    result = cli("graph", "-f", *sorted(ROOT.glob("examples/*.yaml")))
    assert result.stderr == ""
    page = (ROOT / "docs/reference/commands/graph.md").read_text()
    assert f"```mermaid\n{result.stdout}```" in page


def test_live_rules_between_the_same_ends_share_an_arrow(ec2, cli):
    web = ec2.seed_group("web")
    rules = [Rule("ingress", "tcp", port, port, web.id) for port in (443, 80)]
    db = ec2.seed_group("db", rules=[*rules, Rule("egress", "udp", 53, 53, "10.0.0.2/32")])
    assert cli("graph", "--group-id", db.id, "-o", "dot").stdout.splitlines()[2:-1] == [
        f'  n0 [label="db ({db.id})", shape=box]',
        '  n1 [label="10.0.0.2/32", shape=ellipse]',
        f'  n2 [label="web ({web.id})", shape=ellipse]',
        '  n0 -> n1 [label="udp 53", style=dashed]',
        '  n2 -> n0 [label="tcp 80, tcp 443", style=solid]',
    ]


def test_exported_manifests_have_the_live_arrows(ec2, cli):
    web = ec2.seed_group("web", rules=[Rule("ingress", "tcp", 443, 443, "::/0")])
    ec2.seed_group("db", rules=[Rule("ingress", "tcp", 5432, 5432, web.id)])
    written = cli("graph", "-f", "-", stdin=cli("export", "--vpc-id", web.vpc_id).stdout)
    live = cli("graph", "--vpc-id", web.vpc_id)
    arrows = [re.findall(r".*\|.*", each.stdout) for each in (written, live)]
    assert arrows[0] == arrows[1]
    assert len(arrows[0]) == 4


def test_a_peer_outside_the_manifests_is_drawn_with_a_warning(cli):
    result = cli("graph", "-f", ROOT / "examples" / "database.yaml")
    assert '(["default/workers"])' in result.stdout
    assert "default/workers is not in the manifests" in result.stderr


def test_names_stay_text(ec2, cli):
    group = ec2.seed_group('*a* "] &lt; \\N')
    mermaid, dot = (
        cli("graph", "--group-id", group.id, "-o", e).stdout for e in ("mermaid", "dot")
    )
    assert '["#42;a#42; #34;#93; #38;lt#59; #92;N #40;' in mermaid
    assert r'label="*a* \"] &amp;lt; \\N (' in dot


def test_it_takes_exactly_one_source(cli):
    for flags in ([], ["-f", "-", "--vpc-id", "vpc-1"]):
        assert "Give either" in cli("graph", *flags).stderr
