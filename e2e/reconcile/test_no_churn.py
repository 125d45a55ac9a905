"""However a rule is spelled, once EC2 has it nothing more is written."""

import random
from xml.etree import ElementTree

from werkzeug import Request, Response

from tests.support.builders.specs import OFFICE, ingress, ranges, rule, tcp

pytest_plugins = ["e2e.support.fixtures"]


def described(port, *descriptions):
    return tcp(port, ipRanges=[{"cidrIP": OFFICE, "description": text} for text in descriptions])


def pair(port, **fields):
    return tcp(port, userIDGroupPairs=[fields])


def spellings(peer, owner, prefix_list):
    """Per object: rules as written, and the one rule in EC2 that each of them means."""
    portless = [(), (-1, -1), (0, 0), (0, 65535)]
    numbered = zip((47, 50, "51", "132"), portless, strict=True)
    everything = zip((-1, "-1", "all", "-1"), portless, strict=True)
    ignored = {
        "vpcID": "vpc-0aaa0000000000001",
        "vpcRef": {"from": {"name": "elsewhere"}},
        "peeringStatus": "active",
        "vpcPeeringConnectionID": "pcx-0aaa0000000000001",
    }

    def protocols(name, number):
        ways = enumerate((name, name.upper(), str(number), number), start=1)
        return [(rule(way, n, n), f"in {name} {n} {OFFICE}") for n, way in ways]

    return {
        "self": [(pair(7946, description="gossip"), "in tcp 7946 self (gossip)")],
        "empty-pair": [(pair(1), "in tcp 1 self")],
        "tcp-udp": protocols("tcp", 6) + protocols("udp", 17),
        "icmp": protocols("icmp", 1) + protocols("icmpv6", 58),
        "all": [
            (rule(way, *ports) | ranges(f"10.{n}.0.0/16"), f"in all 10.{n}.0.0/16")
            for n, (way, ports) in enumerate(everything)
        ],
        "numbered": [(rule(way, *ports), f"in {way} {OFFICE}") for way, ports in numbered],
        "omitted-ports": [
            (rule("tcp", 22), f"in tcp 22 {OFFICE}"),
            (rule("udp", 53), f"in udp 53 {OFFICE}"),
            (rule("icmp"), f"in icmp {OFFICE}"),
            (rule("icmp", 8), f"in icmp 8..-1 {OFFICE}"),
            (rule("icmpv6"), f"in icmpv6 {OFFICE}"),
        ],
        "host-bits": [
            (tcp(1, **ranges("10.20.5.9/22")), "in tcp 1 10.20.4.0/22"),
            (tcp(1, **ranges("10.20.4.0/22")), "in tcp 1 10.20.4.0/22"),
            (tcp(1, ipv6Ranges=[{"cidrIPv6": "2001:DB8:0::1/64"}]), "in tcp 1 2001:db8::/64"),
        ],
        "descriptions": [
            (described(1, ""), f"in tcp 1 {OFFICE}"),
            (described(2, "   "), f"in tcp 2 {OFFICE}"),
            (described(3, " R&D "), f"in tcp 3 {OFFICE} (R&D)"),
            (
                tcp(4, prefixListIDs=[{"prefixListID": prefix_list, "description": " cdn "}]),
                f"in tcp 4 {prefix_list} (cdn)",
            ),
        ],
        "pairs": [
            (pair(1, groupID=peer), f"in tcp 1 {peer}"),
            (pair(2, groupID=peer, userID=owner), f"in tcp 2 {peer}"),
            (pair(3, groupID=peer, **ignored), f"in tcp 3 {peer}"),
            (pair(4, userID=owner, **ignored), "in tcp 4 self"),
        ],
        "repeated": [
            (described(1, "first", "second"), f"in tcp 1 {OFFICE} (first)"),
            (described(1, "third"), f"in tcp 1 {OFFICE} (first)"),
        ],
    }


def versions(objects):
    return {name: obj["metadata"]["resourceVersion"] for name, obj in objects.items()}


def test_no_spelling_is_rewritten_by_sweeps_a_restart_or_an_unrelated_edit(
    objects, account, faults, operator, metrics, peer_group, prefix_list
):
    """aws-controllers-k8s/community#2822 (a self-reference) and #2751 (host bits)."""
    cases = spellings(peer_group["GroupId"], peer_group["OwnerId"], prefix_list)
    written = {name: [rule for rule, _ in case] for name, case in cases.items()}
    objects.apply({name: ingress(*rules) for name, rules in written.items()})
    synced = objects.wait_for("Synced")
    rules = account.rules()
    assert account.lines() == {name: {line for _, line in case} for name, case in cases.items()}

    mark = faults.mark()
    metrics.wait_for_sweeps(2)
    operator.restart()
    metrics.wait_for_sweeps(2)
    assert faults.writes(since=mark) == []
    assert account.rules() == rules
    assert versions(objects.all()) == versions(synced)

    objects.apply({name: ingress(tcp(9999), *rules) for name, rules in written.items()})
    objects.wait_for("Synced")
    metrics.wait_for_sweeps(1)
    actions = [call.action for call in faults.writes(since=mark)]
    assert actions == ["AuthorizeSecurityGroupIngress"] * len(cases)
    edited = account.rules()
    for each in edited.values():
        del each[f"in tcp 9999 {OFFICE}"]
    assert edited == rules


def test_respelling_regrouping_and_reordering_write_nothing_to_ec2(objects, account, faults):
    both = tcp(443, **ranges(OFFICE, "10.30.0.0/16"))
    objects.apply({"web": ingress(pair(7946, description="gossip"), both, rule("all"))})
    own_id = objects.wait_for("Synced")["web"]["status"]["id"]
    rules, mark = account.rules(), faults.mark()

    respelled = ingress(
        rule(-1, 0, 65535),
        tcp(443, **ranges("10.30.1.2/16")),
        pair(7946, groupID=own_id, description=" gossip "),
        rule(6, 443),
    )
    objects.apply({"web": respelled})

    assert objects.wait_for("Synced")["web"]["status"]["observedGeneration"] == 2
    assert faults.writes(since=mark) == []
    assert account.rules() == rules


def shuffling(backend):
    """The backend, with every list in its answers in a new order each time."""
    shuffle = random.Random(0).shuffle

    @Request.application
    def app(request):
        answer = Response.from_app(backend, request.environ, buffered=True)
        root = ElementTree.fromstring(answer.get_data())
        for parent in root.findall(".//{*}item/.."):
            items = list(parent)
            shuffle(items)
            parent[:] = items
        return Response(ElementTree.tostring(root), answer.status, content_type="text/xml")

    return app


def test_rules_that_ec2_merges_and_shuffles_are_not_rewritten(
    objects, account, faults, metrics, monkeypatch
):
    """aws-controllers-k8s/community#2007."""
    rules = [tcp(port, **ranges(f"10.{n}.0.0/16")) for n in range(3) for port in (80, 443)]
    objects.apply({"web": ingress(*rules)})
    synced = objects.wait_for("Synced")
    assert len(account.groups()["web"]["IpPermissions"]) == 2  # merged by port

    mark = faults.mark()
    monkeypatch.setattr(faults, "backend", shuffling(faults.backend))
    metrics.wait_for_sweeps(2)

    assert faults.writes(since=mark) == []
    assert versions(objects.all()) == versions(synced)
