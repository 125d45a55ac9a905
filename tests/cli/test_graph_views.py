"""`graph --around`, `--port` and `-o json`, and what selectors cost."""

import json
from pathlib import Path

import pytest

from sg_operator.model.declared import Selector
from sg_operator.model.live import Owner
from tests.support.strict_ec2 import Rule

EXAMPLES = ["-f", *sorted(Path(__file__).parents[2].glob("examples/*.yaml"))]


@pytest.fixture
def draw(cli):
    def run(*flags, stdin=None):
        result = cli("graph", *flags, "-o", "json", stdin=stdin)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


def arrows(drawn):
    return {(each["source"], each["target"], each["label"]) for each in drawn["edges"]}


def tcp(direction, port, peer):
    return Rule(direction, "tcp", port, port, peer)


def manifest(name, labels=None, selector=None, namespace="default"):
    rule = {"ipProtocol": "tcp", "fromPort": 1, "userIDGroupPairs": [{"groupSelector": selector}]}
    body = {
        "apiVersion": "ec2.sg-operator.dev/v1alpha1",
        "kind": "SecurityGroup",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"description": "x", "ingressRules": [rule] if selector else []},
    }
    return f"---\n{json.dumps(body)}\n"


def test_json_has_its_documented_keys(ec2, draw):
    db = ec2.seed_group("db", rules=[tcp("ingress", 5432, "10.0.0.0/8")]).id
    assert draw("--group-id", db) == {
        "nodes": [
            {"id": db, "kind": "group", "label": f"db ({db})", "rulesDrawn": True},
            {"id": "10.0.0.0/8", "kind": "ipv4", "label": "10.0.0.0/8", "rulesDrawn": False},
        ],
        "edges": [
            {
                "source": "10.0.0.0/8",
                "target": db,
                "direction": "ingress",
                "label": "tcp 5432",
                "traffic": [{"ipProtocol": "tcp", "fromPort": 5432, "toPort": 5432}],
            }
        ],
    }


@pytest.mark.parametrize("how", ["id", "name", "object", "selection"])
def test_around_a_live_group_finds_neighbours_both_ways(ec2, draw, how):
    web = ec2.seed_group("web", rules=[tcp("ingress", 443, "0.0.0.0/0")]).id
    tags = Owner("prod", "shop", "orders").tags
    db = ec2.seed_group("DB", tags=tags, rules=[tcp("ingress", 5432, web)]).id
    job = ec2.seed_group("job", rules=[tcp("egress", 1, db), tcp("egress", 2, web)]).id
    logs = ec2.seed_group("logs", ec2.seed_vpc(), rules=[tcp("ingress", 3, db)]).id
    flags = {
        "id": [db],
        "name": ["db"],
        "object": ["shop/orders"],
        "selection": ["db", "--group-id", db],
    }

    drawn = draw("--around", *flags[how])

    assert arrows(drawn) == {(web, db, "tcp 5432"), (job, db, "tcp 1"), (db, logs, "tcp 3")}
    assert {each["id"] for each in drawn["nodes"]} == {web, db, job, logs}


def test_an_unclear_live_group_is_an_error_with_the_candidates(ec2, cli, draw):
    one, other = ec2.seed_group("web"), ec2.seed_group("web", ec2.seed_vpc())
    for text, message in (("web", "could mean 2 groups"), ("webb", "no group"), ("", "no group")):
        result = cli("graph", "--around", text)
        assert (result.exit_code, result.stdout) == (1, "")
        assert all(each in result.stderr for each in (message, one.id, other.id, other.vpc_id))
    assert [e["id"] for e in draw("--around", "web", "--vpc-id", one.vpc_id)["nodes"]] == [one.id]


@pytest.mark.parametrize("text", ["database", "default/database"])
def test_around_an_object(draw, text):
    assert arrows(draw(*EXAMPLES, "--around", text)) == {
        ("default/workers", "default/database", "tcp 5432"),
        ("10.0.32.0/20", "default/database", "tcp 5432"),
    }


def test_namesakes_in_manifests_need_a_namespace(cli):
    files = manifest("web", namespace="a") + manifest("web", namespace="b")
    assert "one of: a/web; b/web" in cli("graph", "-f", "-", "--around", "web", stdin=files).stderr


def test_a_peer_outside_the_manifests_is_unresolved(draw):
    [database] = (each for each in EXAMPLES[1:] if each.stem == "database")
    nodes = draw("-f", database, "--around", "default/workers")["nodes"]
    assert [each["kind"] for each in nodes] == ["group", "unresolved"]


@pytest.mark.parametrize(
    ("port", "labels"), [(0, []), (8, ["udp 8-9"]), (9, ["udp 8-9"]), (10, ["tcp 10"]), (11, [])]
)
def test_a_port_keeps_the_rules_that_carry_it(ec2, draw, port, labels):
    kinds = [("udp", 8, 9), ("tcp", 10, 10), ("icmp", 0, 11), ("50", -1, -1)]
    rules = [Rule("ingress", *each, "10.0.0.0/8") for each in kinds]
    group = ec2.seed_group("a", rules=[*rules, Rule("egress", "-1", -1, -1, "::/0")])

    drawn = draw("--group-id", group.id, "--port", port)

    assert [each["label"] for each in drawn["edges"]] == ["all traffic", *labels]
    assert len(drawn["nodes"]) == 2 + len(labels)


def test_the_centre_stays_when_no_rule_carries_the_port(draw):
    drawn = draw(*EXAMPLES, "--around", "database", "--port", 22)
    assert ([each["id"] for each in drawn["nodes"]], drawn["edges"]) == (["default/database"], [])


@pytest.mark.parametrize(
    ("term", "matches"),
    [
        ({"operator": "In", "values": ["a", "b"]}, "ab"),
        ({"operator": "NotIn", "values": ["a"]}, "bc"),
        ({"operator": "Exists"}, "ab"),
        ({"operator": "DoesNotExist"}, "c"),
    ],
)
def test_the_index_serves_every_kind_of_selector(draw, term, matches):
    files = [manifest(name, {"app": name}) for name in "ab"]
    files += [manifest("c", {}, {"matchExpressions": [{"key": "app", **term}]})]
    files += [manifest("d", {"app": "a"}, namespace="other")]
    edges = draw("-f", "-", stdin="".join(files))["edges"]
    assert [each["source"] for each in edges] == [f"default/{name}" for name in matches]


def test_a_selector_is_not_tried_on_every_object(draw, monkeypatch):
    tried, matches = [], Selector.matches
    monkeypatch.setattr(Selector, "matches", lambda *both: tried.append(1) or matches(*both))
    labels = [{"env": "prod", "app": f"g{index}"} for index in range(100)]
    files = "".join(manifest(each["app"], each, {"matchLabels": each}) for each in labels)

    assert len(draw("-f", "-", stdin=files)["edges"]) == 100
    assert len(tried) <= 500
