"""Writes docs/reference.md from the flags, the chart's values, the metrics and the warnings."""

import re
from pathlib import Path

import yaml

from sg_operator.cli.commands.run import run
from sg_operator.controller.metrics import Metrics
from sg_operator.kube.store import Store
from sg_operator.model.mistakes.warnings import Code

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference.md"

# What earns each warning, and where it is raised.
_ALL, _CLI, _PLAN = "`validate`, `plan`, event", "`validate`, `plan`", "`plan`"
WARNINGS = {
    Code.EMPTY_VALUE: (
        _ALL,
        'A field has no value, and omitting it means something other than "none": `groupID:` means '
        "the group itself, and `vpcID:` the default VPC. In a class, so does `vpcIDs: []`.",
    ),
    Code.SELECTS_EVERYTHING: (
        _ALL,
        "A selector's `matchLabels` or `matchExpressions` is empty, and it has no other term. To "
        "select everything on purpose, leave both out: `groupSelector: {}`.",
    ),
    Code.CARRIES_NOTHING: (
        _ALL,
        "No traffic can match a rule: tcp or udp port 0 alone, an ICMP type or code that does not "
        "exist, `icmp` with an IPv6 range or `icmpv6` with an IPv4 one, `0.0.0.0/32` or `::/128`.",
    ),
    Code.HOST_BITS_CLEARED: (
        _ALL,
        "An address has host bits set: `10.20.5.9/22` means all of `10.20.4.0/22`.",
    ),
    Code.EGRESS_OMITTED: (
        _ALL,
        "An adoption has no `egressRules`, so enforcing it removes outbound rules. To have none on "
        "purpose, write `egressRules: []`.",
    ),
    Code.ANNOTATION_IGNORED: (
        _ALL,
        "An annotation has `sg-operator` in its prefix and no effect, as `sg-operator.dev/pause` "
        "has, or `sg-operator.dev/paused` is written as a label or on a class.",
    ),
    Code.ANNOTATION_OVERRIDDEN: (
        _ALL,
        "`mode` or `deletionPolicy` contradicts one of ACK's annotations, and wins.",
    ),
    Code.SELECTS_NOTHING: (
        _ALL,
        "A `groupSelector` matches no object. `validate` judges only a namespace of which the "
        "files hold another object.",
    ),
    Code.NO_ROOM_FOR_TAGS: (
        "`plan`, event",
        "With the ownership tags and the declared ones, the group would pass EC2's 50 tags.",
    ),
    Code.NO_ROOM_FOR_RULES: (_PLAN, "The rules are likely to pass `--rule-quota`."),
    Code.OBJECT_SKIPPED: (_CLI, "A SecurityGroup or a class belongs to another API group."),
    Code.CLASS_NOT_CHECKED: ("`validate`", "The files lack the class that `className` names."),
    Code.NAMESPACE_NOT_CHECKED: (
        _CLI,
        "A class has a `namespaceSelector`, and the files lack the object's Namespace.",
    ),
    Code.SELECTOR_NOT_CHECKED: (
        _PLAN,
        "A `groupSelector` may match objects that are not in the files.",
    ),
    Code.VPC_NOT_CHECKED: (
        _PLAN,
        "The files lack the object that `vpcRef` names, or EC2 shows no group in the VPC.",
    ),
    Code.PREFIX_LIST_NOT_CHECKED: (
        _PLAN,
        "EC2 gives no size for a prefix list: AWS manages it, or it does not exist.",
    ),
}


def flags():
    """Each flag of `sg-operator run`, with its chart value, default and help."""
    for option in run.params:
        name = option.opts[0]
        value = re.sub(r"-(.)", lambda match: match[1].upper(), name.removeprefix("--"))
        default = option.to_info_dict()["default"]
        shown = "required" if option.required else f"`{default}`" if default else ""
        yield name, value, shown, option.help


def values():
    """Each chart value that has a comment, with its default and that comment."""
    text = (ROOT / "helm/values.yaml").read_text()
    defaults, comment, parent = yaml.safe_load(text), [], None
    for line in text.splitlines():
        if line.strip().startswith("#"):
            comment.append(line.strip().removeprefix("# "))
        elif match := re.match(r"( *)(\w+):", line):
            nested, key = match.groups()
            parent = parent if nested else key
            if comment:
                default = defaults[parent][key] if nested else defaults[key]
                shown = yaml.safe_dump([default], default_flow_style=True, width=200).strip()[1:-1]
                yield f"{parent}.{key}" if nested else key, shown, " ".join(comment)
            comment = []


def metrics():
    """Each of the operator's own metrics, with its type, labels and help."""
    registry = Metrics(Store()).registry
    for collector in registry._collector_to_names:  # an unused metric shows its labels nowhere else
        for family in collector.collect():
            if family.name.startswith("sg_operator_"):
                labels = getattr(collector, "_labelnames", None) or getattr(
                    family, "_labelnames", ()
                )
                suffix = "_total" if family.type == "counter" else ""
                yield family.name + suffix, family.type, tuple(labels), family.documentation


def _table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def page():
    flag_rows = [(f"`{name}`", f"`{value}`", *rest) for name, value, *rest in flags()]
    covered = {value for _, value, *_ in flags()} - {"leaderElect", "leaseName"}
    value_rows = [
        (f"`{key}`", f"`{default}`", text) for key, default, text in values() if key not in covered
    ]
    metric_rows = [
        (f"`{name}`", kind, ", ".join(f"`{each}`" for each in labels), text)
        for name, kind, labels, text in sorted(metrics())
    ]
    warning_rows = [(f"`{code}`", *WARNINGS[code]) for code in Code]
    return f"""\
<!-- Generated by `make reference`. Edit what tools/reference.py reads, not this file. -->
# Configuration, metrics and warnings

## Flags of `sg-operator run`

Each is also a variable: `--cluster-name` is `SG_OPERATOR_CLUSTER_NAME`.

{_table(("Flag", "Chart value", "Default", "Meaning"), flag_rows)}

## Other chart values

{_table(("Value", "Default", "Meaning"), value_rows)}

## Metrics

Only the leader reports groups, so sums over the replicas count each once. Only objects that are not
Ready have series of their own. The standard `process_` metrics are served too.

{_table(("Name", "Type", "Labels", "Meaning"), metric_rows)}

## Warnings

A warning is about something valid that is probably a mistake, or that could not be checked. Its
message gives the field and the remedy. [`validate` and `plan`](cli.md#warnings) print it with its
code, and the operator [raises it](resource.md#warnings) as an event with the code as its reason.
A class's events are in the namespace `default`, and its `status.warnings` lists them too.

{_table(("Code", "Raised by", "Cause"), warning_rows)}
"""


if __name__ == "__main__":
    PAGE.write_text(page())
