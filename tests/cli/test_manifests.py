import json
from pathlib import Path

import pytest
import yaml

from sg_operator.cli.files.documents import MAX_DEPTH, read_documents
from sg_operator.cli.files.manifests import read_manifests
from sg_operator.cli.files.sources import MAX_FILE_BYTES
from tests.support.spec_cases import (
    ACCEPTED,
    REFUSED,
    REFUSED_BY_OPERATOR,
    REFUSED_ENTRIES,
    described,
)

ALL_REFUSED = REFUSED | REFUSED_BY_OPERATOR | REFUSED_ENTRIES
HEAD = "apiVersion: ec2.sg-operator.dev/v1alpha1\nkind: SecurityGroup\n"
NAMED = HEAD + "metadata:\n  name: web\n"
WEB = f"""{NAMED}spec:
  tags: [{{key: mood, value: "é😀"}}]
  ingressRules:
    - ipProtocol: tcp
      fromPort: 443
      ipRanges:
        - cidrIP: 10.0.0.0/8
"""
BODY = yaml.safe_load(WEB)
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {a: x, a: y}\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "in.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_manifests([str(path)], **options)

    return read


@pytest.mark.parametrize("name", ACCEPTED)
def test_it_accepts_what_the_api_server_and_the_operator_accept(read, name):
    found = read(json.dumps(BODY | {"spec": ACCEPTED[name].spec}))
    assert found.errors == []
    assert described(found.groups[0].declared) == ACCEPTED[name].rules


@pytest.mark.parametrize("name", ALL_REFUSED)
def test_it_refuses_what_the_api_server_or_the_operator_refuses(read, name):
    case = ALL_REFUSED[name]
    found = read(json.dumps(BODY | {"spec": case.spec}, indent=1))
    assert found.groups == []
    assert [
        each for each in found.errors if each.field == case.path and case.remedy in each.message
    ]


FORMS = {
    "CRLF": WEB.replace("\n", "\r\n"),
    "UTF-8 with a mark": WEB.encode("utf-8-sig"),
    "UTF-16": WEB.encode("utf-16"),
    "empty documents": f"---\n---\n# Source: chart/empty.yaml\n---\n{WEB}---\n\n---\nnull\n",
    "other kinds": f"{OTHER}---\n{WEB}...\n---\n{OTHER}",
    "JSON": json.dumps(BODY),
    "JSON with tabs": json.dumps(BODY, indent="\t", ensure_ascii=False),
    "JSON with a mark": json.dumps(BODY).replace("/", "\\/").encode("utf-8-sig"),
    "JSON objects in a row": f"{json.dumps(yaml.safe_load(OTHER))}\n{json.dumps(BODY)}\n",
    "List": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}),
    "typed list": yaml.dump(
        {"apiVersion": BODY["apiVersion"], "kind": "SecurityGroupList", "items": [BODY]}
    ),
    "read from a cluster": WEB.replace("  name: web", "  name: web\n  uid: a\n  generation: 2")
    + "status: {id: sg-1}\n",
    "anchors and merges": WEB.replace("- ipProtocol", "- &rule\n      ipProtocol")
    + "    - *rule\n    - <<: [*rule, {fromPort: 1}]\n      ipProtocol: TCP\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    found = read(FORMS[form])
    assert found.findings == []
    assert [each.declared for each in found.groups] == [read(WEB).groups[0].declared]


SCALARS = {
    **dict.fromkeys(["yes", "Y", "on", "TRUE"], True),
    **dict.fromkeys(["no", "n", "Off"], False),
    **dict.fromkeys(["~", "Null", ""], None),
    **{text: text for text in ["2024-01-02", "22:22", "yEs", "=", "1.2.3", "0x", "-.x"]},
    "0443": 291,
    "0o17": 15,
    "0x1F": 31,
    "1_000": 1000,
    "+80": 80,
    "!!int '8'": 8,
    "089": 89.0,
    "1e3": 1000.0,
    ".5": 0.5,
    "'80'": "80",
    "!!str 80": "80",
}


@pytest.mark.parametrize(("text", "value"), SCALARS.items())
def test_a_scalar_has_the_type_that_kubectl_gives_it(text, value):
    ((_, document),) = read_documents(f"a: {text}".encode())
    assert repr(document["a"]) == repr(value)


FAULTS = {
    "bad value": (WEB.replace("/8", ""), 11, "spec.ingressRules[0].ipRanges[0].cidrIP", "mask"),
    "missing field": (
        WEB.replace("ipProtocol: tcp", "toPort: 443"),
        *(8, "spec.ingressRules[0].ipProtocol", "required"),
    ),
    "repeated key": (WEB + "      fromPort: 80\n", 12, "spec.ingressRules[0].fromPort", "line 9"),
    "late merge": (WEB + "      <<: {fromPort: 1}\n", 9, "spec.ingressRules[0].fromPort", "first"),
    "missing ---": (WEB + OTHER, 13, "kind", "put ---"),
    "misspelt spec": (WEB.replace("spec:", "sepc:"), 5, "sepc", "write spec"),
    "misspelt metadata": (NAMED + "  lables: {}\n", 5, "metadata.lables", "write labels"),
    "spec as a list": (NAMED + "spec: []\n", 5, "spec", "mapping"),
    "no metadata": (HEAD, 1, "metadata", "name"),
    "no kind": (WEB.replace("kind:", "Kind:"), 1, "kind", "spelling"),
    "misspelt kind": (WEB.replace("Group", "group"), 2, "kind", "write SecurityGroup"),
    "other version": (WEB.replace("v1alpha1", "v1"), 1, "apiVersion", "v1alpha1"),
    "misspelt group": (WEB.replace("sg-operator", "sgoperator"), 1, "apiVersion", "sg-operator"),
    "no group": (WEB.replace("ec2.sg-operator.dev/", ""), 1, "apiVersion", "sg-operator"),
    "ACK's": (WEB.replace("sg-operator.dev", "services.k8s.aws"), 1, "apiVersion", "retain"),
    "misspelt items": ("apiVersion: v1\nkind: List\nitem: []\n", 3, "item", "write items"),
    "same object twice": (f"{NAMED}---\n{NAMED}", 9, "metadata.name", "in.yaml:1"),
    "bad name": (WEB.replace("web", "Web_1"), 4, "metadata.name", "lower-case"),
    "bad namespace": (NAMED + "  namespace: no\n", 5, "metadata.namespace", "string"),
    "number as a label": (NAMED + "  labels:\n    a.b/c: 1\n", 6, "metadata.labels[a.b/c]", "quot"),
    "unquoted annotation": (
        NAMED + "  annotations:\n    sg-operator.dev/paused: true\n",
        *(6, "metadata.annotations[sg-operator.dev/paused]", "quotes"),
    ),
    "ACK's adoption": (
        NAMED + "  annotations:\n    services.k8s.aws/adoption-policy: adopt\n",
        *(6, "metadata.annotations[services.k8s.aws/adoption-policy]", "spec.adopt"),
    ),
    "tab": (NAMED + "\tlabels: {}\n", 5, "", "not valid YAML"),
    "tab at the start": (HEAD + "metadata:\n\tname: a\n", 4, "", "not tabs"),
    "unrendered template": (NAMED.replace("web", "{{ .Values.name }}"), 4, "", "render it"),
    "Latin-1": ((NAMED + "# café\n").encode("latin-1"), 5, "", "UTF-8"),
    "not an object": ("- a\n", 1, "", "kind: List"),
    "alias of itself": ("a: &a [*a]\n", 1, "", "&a"),
    "endless nesting": ("[" * 1_000_000, 1, "", f"{MAX_DEPTH} deep"),
    "nesting by aliases": (
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        *(101, "", f"{MAX_DEPTH} deep"),
    ),
    "alias bomb": (
        "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(30)),
        *(7, "", "1,000,000 values"),
    ),
    "aliases of a long text": (
        f"a: &a {'x' * 10_000}\nb: &b [{'*a,' * 100}]\nc: [{'*b,' * 100}]\n",
        *(3, "", "32 MiB of text"),
    ),
    "aliases of a long key": (
        f"a: &a {{{'x' * 1000}: 1}}\nb: &b [{'*a,' * 500}]\nc: [{'*b,' * 100}]\n",
        *(3, "", "32 MiB of text"),
    ),
}


def test_aliases_of_a_long_key_do_not_multiply_the_size_of_the_errors(read):
    nested = "{*k : " * 20 + "[&c {a: 1, a: 2}" + ", *c" * 200 + "]" + "}" * 20
    errors = read(f"{NAMED}status: {{key: &k {'x' * 10_000}, nested: {nested}}}\n").errors
    assert "repeated key" in errors[0].message
    assert sum(len(error.field) for error in errors) < 100_000


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_line_field_and_remedy(read, fault):
    content, line, field, remedy = FAULTS[fault]
    errors = read(content).errors
    assert (line, field) in [(each.line, each.field) for each in errors if remedy in each.message]


def test_an_oversized_file_is_refused(read):
    (error,) = read(b"#" * (MAX_FILE_BYTES + 1)).errors
    assert error.message == "larger than 16 MiB: split it"


def test_another_operators_security_group_is_skipped_aloud(read):
    found = read(WEB.replace("sg-operator.dev", "aws.upbound.io"))
    assert (found.groups, found.errors, found.skipped) == ([], [], 1)
    assert "ec2.aws.upbound.io" in found.findings[0].message


def test_the_default_namespace_yields_to_a_written_one(read):
    found = read(f"{NAMED}---\n{NAMED}  namespace: own\n", namespace="shop")
    assert [str(each.key) for each in found.groups] == ["shop/web", "own/web"]


def test_a_folder_gives_each_visible_manifest_below_it_once(tmp_path):
    for name in ["a.yaml", "deep/b.YML", ".git/c.yaml", "d.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(NAMED.replace("web", Path(name).stem))
    found = read_manifests([str(tmp_path), str(tmp_path / "a.yaml")])
    assert ([each.key.name for each in found.groups], found.findings) == (["a", "b"], [])
