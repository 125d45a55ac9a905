"""Reading a whole account from the strict server: addresses, prefix list entries and rules."""

from ipaddress import ip_address, ip_network

from tests.contract.sandbox import OK, code
from tests.support.strict_ec2 import Rule


def pages(client, action, field, **params):
    return [page[field] for page in client.get_paginator(action).paginate(**params)]


def test_an_interface_shows_its_addresses_and_instance(backend, client):
    group = backend.seed_group("web")
    addresses = ["172.31.0.5", "2001:db8::5", "172.31.0.6"]
    backend.attach(group.id, addresses=addresses, public_ip="203.0.113.5", instance_id="i-1")
    backend.attach(group.id)

    full, bare = client.describe_network_interfaces()["NetworkInterfaces"]

    assert (full["VpcId"], full["PrivateIpAddress"]) == (group.vpc_id, "172.31.0.5")
    assert full["Association"]["PublicIp"] == "203.0.113.5"
    assert full["PrivateIpAddresses"] == [
        {"PrivateIpAddress": "172.31.0.5", "Primary": True, "Association": full["Association"]},
        {"PrivateIpAddress": "172.31.0.6", "Primary": False},
    ]
    assert full["Ipv6Addresses"] == [{"Ipv6Address": "2001:db8::5"}]
    assert full["Attachment"]["InstanceId"] == "i-1"
    assert ip_address(bare["PrivateIpAddress"]) in ip_network("172.31.0.0/16")
    assert not bare.keys() & {"Association", "Attachment"}


def test_each_filter_finds_an_interface(backend, client):
    backend.attach(backend.seed_group("other").id)
    group = backend.seed_group("web", backend.seed_vpc())
    addresses = ["10.0.0.5", "10.0.0.6", "2001:db8::5"]
    eni = backend.attach(group.id, addresses=addresses, public_ip="203.0.113.5", instance_id="i-1")

    for name, value in {
        "network-interface-id": eni,
        "attachment.instance-id": "i-*",
        "addresses.private-ip-address": "10.0.0.6",
        "addresses.association.public-ip": "203.0.113.5",
        "ipv6-addresses.ipv6-address": "2001:db8::5",
        "vpc-id": group.vpc_id,
        "group-id": group.id,
    }.items():
        reply = client.describe_network_interfaces(Filters=[{"Name": name, "Values": [value]}])
        assert [each["NetworkInterfaceId"] for each in reply["NetworkInterfaces"]] == [eni], name


def test_every_interface_comes_once_with_an_address_of_its_own(backend, client):
    group = backend.seed_group("web").id
    backend.attach(group, addresses=["172.31.255.250"])
    for _ in range(9_999):
        backend.attach(group)

    found = pages(client, "describe_network_interfaces", "NetworkInterfaces", MaxResults=1000)

    assert [len(page) for page in found] == [1000] * 10
    assert len({each["PrivateIpAddress"] for page in found for each in page}) == 10_000


def test_every_rule_comes_once_without_a_filter(backend, client):
    rules = [Rule("ingress", "tcp", port, port, "10.0.0.0/8") for port in range(10)]
    for index in range(2_500):
        backend.seed_group(f"g{index}", rules=rules)

    found = pages(client, "describe_security_group_rules", "SecurityGroupRules", MaxResults=1000)

    assert [len(page) for page in found] == [1000] * 25 + [2]  # the default group has two
    assert len({each["SecurityGroupRuleId"] for page in found for each in page}) == 25_002


def test_the_entries_of_a_prefix_list_come_a_hundred_at_a_time(backend, client):
    cidrs = [f"10.{index}.0.0/16" for index in range(250)]
    list_id, get = (
        backend.seed_prefix_list(250, entries=cidrs),
        client.get_managed_prefix_list_entries,
    )

    found = pages(client, "get_managed_prefix_list_entries", "Entries", PrefixListId=list_id)

    assert [len(page) for page in found] == [100, 100, 50]
    assert [each["Cidr"] for page in found for each in page] == cidrs
    assert code(get, PrefixListId=list_id, MaxResults=101) == "InvalidParameterValue"
    assert code(get, PrefixListId="pl-0123456789abcdef0") == "InvalidPrefixListID.NotFound"


def test_iam_judges_reading_entries_by_the_list(backend, client):
    allowed, other = backend.seed_prefix_list(1), backend.seed_prefix_list(1)
    statement = {
        "Effect": "Allow",
        "Action": "ec2:GetManagedPrefixListEntries",
        "Resource": f"arn:aws:ec2:*:*:prefix-list/{allowed}",
    }
    backend.enforce({"Statement": [statement]})
    get = client.get_managed_prefix_list_entries

    assert code(get, PrefixListId=allowed) == OK
    assert code(get, PrefixListId=other) == "UnauthorizedOperation"
