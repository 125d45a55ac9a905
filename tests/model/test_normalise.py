from copy import deepcopy
from types import MappingProxyType

import pytest

from sg_operator.model.declared import Declared, InvalidSpecError
from sg_operator.model.normalise import normalise
from sg_operator.model.rule import SELF
from tests.support import spec_cases
from tests.support.builders.specs import ingress, rule
from tests.support.spec_cases import ACCEPTED, REFUSED, REFUSED_BY_OPERATOR, described

ALL_REFUSED = REFUSED | REFUSED_BY_OPERATOR


def errors_of(spec):
    with pytest.raises(InvalidSpecError) as refusal:
        normalise(spec)
    return refusal.value.errors


@pytest.mark.parametrize(("spec", "rules"), ACCEPTED.values(), ids=ACCEPTED)
def test_an_accepted_spec_means_its_canonical_rules(spec, rules):
    written = deepcopy(spec)
    assert described(normalise(spec)) == rules
    assert spec == written


@pytest.mark.parametrize("case", ALL_REFUSED.values(), ids=ALL_REFUSED)
def test_a_refusal_names_the_one_field_and_its_remedy(case):
    (error,) = errors_of(case.spec)
    assert error.path == case.path
    assert case.remedy in error.message


def test_omitted_null_and_blank_fields_have_no_opinion():
    assert normalise({}) == normalise({"name": None, "description": " "}) == Declared()


@pytest.mark.parametrize(
    ("spec", "omitted"),
    [
        ({}, {"ingress", "egress"}),
        ({"ingressRules": [], "egressRules": None}, {"egress"}),
        ({"egressRules": []}, {"ingress"}),
        ({"ingressRules": [], "egressRules": []}, set()),
    ],
)
def test_a_null_list_of_rules_is_omitted_and_an_empty_one_is_not(spec, omitted):
    declared = normalise(spec)
    assert declared.omitted_directions == omitted
    assert declared.is_self_contained


def test_name_and_description_are_trimmed_and_tags_are_not():
    spec = {"name": " web ", "description": "Web\n", "vpcID": spec_cases.VPC}
    spec["tags"] = [{"key": "team", "value": " shop "}, {"key": "bare"}]
    assert normalise(spec) == Declared("web", "Web", spec_cases.VPC, {"team": " shop ", "bare": ""})


def test_any_mapping_is_read():
    assert normalise(MappingProxyType(spec_cases.ipv4())) == normalise(spec_cases.ipv4())


@pytest.mark.parametrize("spec", [[], "web", 3])
def test_a_spec_that_is_no_mapping_is_refused(spec):
    assert list(map(str, errors_of(spec))) == ["spec: write a mapping of fields"]


def test_a_rule_knows_where_its_peer_was_first_written():
    peers = {"ipRanges": spec_cases.hosts(2), "userIDGroupPairs": [{}]}
    declared = normalise(
        {"egressRules": [rule("all", ipRanges=spec_cases.hosts(1)), rule(-1, **peers)]}
    )
    assert [each.path for each in declared.rules] == [
        "spec.egressRules[0].ipRanges[0]",
        "spec.egressRules[1].ipRanges[1]",
        "spec.egressRules[1].userIDGroupPairs[0]",
    ]


def test_a_pair_that_names_no_group_is_a_self_reference():
    (declared,) = normalise(spec_cases.pair(description="gossip")).rules
    assert declared.peer == SELF


def test_a_pair_keeps_its_account_for_the_call_to_ec2():
    (declared,) = normalise(
        spec_cases.pair(groupID=spec_cases.GROUP, userID=spec_cases.ACCOUNT)
    ).rules
    assert declared.user_id == spec_cases.ACCOUNT


@pytest.mark.parametrize(
    ("spec", "parts"),
    [
        (spec_cases.ipv4("10.20.5.9/22"), ["ipRanges[0]", "10.20.4.0/22", "10.20.5.9/32"]),
        (
            spec_cases.ipv6("2001:DB8:0::1/64"),
            ["ipv6Ranges[0]", "2001:db8::/64", "2001:db8::1/128"],
        ),
    ],
)
def test_host_bits_give_a_warning_with_both_readings(spec, parts):
    (warning,) = normalise(spec).warnings
    assert [part for part in parts if part not in warning] == []


@pytest.mark.parametrize(
    "spec", [spec_cases.ipv4("10.20.5.9/32"), spec_cases.ipv6("2001:0DB8:0::/64")]
)
def test_an_address_without_host_bits_gives_no_warning(spec):
    assert normalise(spec).warnings == ()


def test_every_faulty_rule_is_named():
    errors = errors_of(ingress(rule("tcp"), rule("tcp", 80), rule("udp", 9, 8)))
    assert [each.path for each in errors] == [
        "spec.ingressRules[0].fromPort",
        "spec.ingressRules[2].toPort",
    ]


def test_too_many_peers_are_refused_without_reading_one():
    unread = [rule("all", ipRanges=["not even a mapping"] * 1000)] * 1000
    assert [each.path for each in errors_of(ingress(*unread))] == ["spec.ingressRules"]


@pytest.mark.parametrize("key", ["tags", "ingressRules"])
def test_an_overlong_list_is_refused_as_a_whole(key):
    assert [each.path for each in errors_of({key: [{}] * 100_000})] == [f"spec.{key}"]
