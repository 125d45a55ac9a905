"""From a live group to the spec that adopts it and changes no rule."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from more_itertools import chunked, map_reduce

from sg_operator.analysis.other_managers import group_manager, rule_manager
from sg_operator.model.base.key import Key
from sg_operator.model.base.names import ACK_PREFIX, API_VERSION, KIND
from sg_operator.model.declared import InvalidSpecError, KeepRule
from sg_operator.model.desired import MAX_PEERS
from sg_operator.model.group.tags import NAME
from sg_operator.model.live import LiveGroup, LiveRule, expiry_tag_for
from sg_operator.model.mistakes.find import group_mistakes
from sg_operator.model.mistakes.warnings import no_room_for_tags
from sg_operator.model.normalise import normalise
from sg_operator.model.rule import (
    ALL_PROTOCOLS,
    ANY,
    PORT_PROTOCOLS,
    Direction,
    PeerKind,
    Rule,
    Traffic,
)
from sg_operator.model.spec.formats import Namespace, fits
from sg_operator.model.spec.group import MAX_TAGS
from sg_operator.model.spec.parse import parse_spec
from sg_operator.model.spec.rules import MAX_ITEMS

Fields = dict[str, Any]

_MAX_STEM = 63
_PEER_FIELDS = {
    PeerKind.IPV4: ("ipRanges", "cidrIP"),
    PeerKind.IPV6: ("ipv6Ranges", "cidrIPv6"),
    PeerKind.PREFIX_LIST: ("prefixListIDs", "prefixListID"),
    PeerKind.GROUP: ("userIDGroupPairs", "groupID"),
}
_EVERY_RULE = KeepRule("*")


def object_names(groups: Iterable[LiveGroup]) -> dict[str, str]:
    """By group ID. All that would share a name get their ID too, so order decides nothing."""
    names = {group.id: _stem(group) for group in groups}
    while shared := {name for name, count in Counter(names.values()).items() if count > 1}:
        names = {
            group_id: f"{name[:_MAX_STEM].rstrip('-.')}-{group_id}" if name in shared else name
            for group_id, name in names.items()
        }
    return names


def _stem(group: LiveGroup) -> str:
    if group.owner and _is_valid({"vpcRef": {"from": {"name": group.owner.name}}}):
        return group.owner.name
    if group.name == "default":
        return f"default-{group.vpc_id}"
    words = re.findall("[a-z0-9]+", group.name.lower())
    return "-".join(words)[:_MAX_STEM].rstrip("-") or group.id


class Export:
    """One group's manifest.

    `keys` has every exported group; an empty namespace is omitted. `peers` has the groups that its
    rules name. With `take_over`, a group that something else manages is declared like any other.
    """

    def __init__(
        self,
        group: LiveGroup,
        rules: Sequence[LiveRule],
        keys: Mapping[str, Key],
        peers: Mapping[str, LiveGroup],
        take_over: bool,
        now: datetime,
    ) -> None:
        self._group = group
        self._keys = keys
        self._peers = peers
        self._key = keys[group.id]
        self._keep: list[KeepRule] = []
        self._left_to_manager = group_manager(group) is not None and not take_over
        self.warnings: list[str] = []
        self.comments: list[str] = []  # the warnings that a reader of the manifest needs too
        self.declared: list[LiveRule] = []
        self._spare_group()
        self._spare_rules(rules)
        accepted = self._spare_rule_sets(rules)
        self.manifest: Fields = {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": _present({"name": self._key.name, "namespace": self._key.namespace}),
            "spec": _present(
                {
                    "adopt": self._adopt(),
                    "mode": "Observe",
                    "deletionPolicy": "Retain",
                    "name": self._text("name", group.name),
                    "description": self._text("description", group.description),
                    "vpcID": group.vpc_id,
                    "tags": self._tags(),
                    "acceptRulesFrom": accepted,
                }
            )
            | self._rules(rules),
        }
        self._check(self.manifest["spec"])
        self._warn_of_expired(now)

    def _warn_of_expired(self, now: datetime) -> None:
        for live in (live for live in self.declared if live.is_past_its_end(now)):
            self._comment(
                f"{live.id} ({live.rule}) expired at {expiry_tag_for(live.tagged_end)}, so Enforce"
                " removes it: to keep it, give its entry a later expiresAt, or none"
            )

    def _check(self, spec: Fields) -> None:
        """A live rule can be a mistake too. It is declared all the same, so that it stays."""
        try:
            mistakes = group_mistakes(spec, normalise(spec), {}, {})
            self.warnings += (str(mistake.warning) for mistake in mistakes)
        except InvalidSpecError as error:
            self.warnings.append(f"correct its manifest before you apply it: {error}")

    def _spare_group(self) -> None:
        if (manager := group_manager(self._group)) is None:
            return
        if self._left_to_manager:
            self._keep.append(_EVERY_RULE)
            advice = (
                "keepRules leaves its rules to that manager, which can still delete the group or"
                " its ownership tags: keep it in Observe, export it with --take-over, or add your"
                " rules with a SecurityGroupRuleSet instead"
            )
        else:
            advice = "make it let go of the group before Enforce, or each undoes the other's work"
        self._comment(f"{manager.name} manages this group ({manager.mark}); {advice}")

    def _spare_rules(self, rules: Sequence[LiveRule]) -> None:
        managers = Counter(filter(None, (rule_manager(each, self._peers) for each in rules)))
        for (name, keep), count in sorted(managers.items(), key=str):
            self._keep.append(keep)
            which = (
                f'those from groups named "{keep.group_name}"'
                if keep.group_name
                else f'those described as "{keep.description}"'
            )
            self._comment(f"{name} manages {count} of its rules, so keepRules spares {which}")

    def _spare_rule_sets(self, rules: Sequence[LiveRule]) -> list[str]:
        """Return the namespaces whose rules the group must accept."""
        makers = Counter(each.owner for each in rules if each.owner and _names_a_rule_set(each))
        for maker, count in sorted(makers.items()):
            self._comment(
                f"the rule set {maker} made {count} of its rules, which stay undeclared: apply this"
                " in that cluster, or Enforce removes them"
            )
        return sorted({each.namespace for each in makers} - {self._key.namespace})

    def _is_another_managers(self, live: LiveRule) -> bool:
        """Never one that keepRules cannot spare: undeclared, Enforce would remove it."""
        if _names_a_rule_set(live):
            return True
        if self._left_to_manager:
            return _EVERY_RULE.spares(live)
        return rule_manager(live, self._peers) is not None

    def _comment(self, text: str) -> None:
        self.warnings.append(text)
        self.comments.append(text)

    def _adopt(self) -> Fields:
        adopt, owner = {"groupID": self._group.id}, self._group.owner
        if owner is None:
            return adopt
        handover = adopt | {"from": str(owner)}
        if _is_valid({"adopt": handover, "mode": "Observe"}):
            self.warnings.append(
                f"it belongs to {owner}; if that is another object, Enforce takes the group from it"
            )
            return handover
        self.warnings.append(
            f'its ownership tags ("{owner}") name no valid object: remove them, or it cannot be'
            " adopted"
        )
        return adopt

    def _text(self, field: str, text: str) -> str | None:
        if _is_valid({field: text, "adopt": {"groupID": self._group.id}, "mode": "Observe"}):
            return text.strip()
        self.warnings.append(f"a spec cannot hold its {field}, which is omitted and stays as it is")
        return None

    def _tags(self) -> list[Fields]:
        live = self._group.tags
        if no_room := no_room_for_tags(live, [NAME]):
            self.warnings.append(no_room.message)
        if self._left_to_manager:
            return []
        tags = [{"key": key, "value": live[key]} for key in sorted(live)]
        tags = [t for t in tags if not t["key"].startswith(ACK_PREFIX) and _is_valid({"tags": [t]})]
        if left_out := ", ".join(tag["key"] for tag in tags[MAX_TAGS:]):
            self.warnings.append(f"a spec holds {MAX_TAGS} tags; these stay unmanaged: {left_out}")
        return tags[:MAX_TAGS]

    def _rules(self, rules: Sequence[LiveRule]) -> Fields:
        ours = {each.rule for each in rules if not self._is_another_managers(each)}
        # Of two spellings of one rule, the planner goes by the first.
        distinct: dict[Rule, LiveRule] = {e.rule: e for e in reversed(rules) if e.rule in ours}
        fields: Fields = {}
        for direction in Direction:
            own = [each for each in distinct.values() if each.rule.traffic.direction is direction]
            fields[f"{direction}Rules"], left_out = self._permissions(own)
            if left_out:
                self._keep.append(KeepRule("*", direction=direction))
                self._warn_of(left_out, direction)
        if not any(live.rule.traffic.direction is Direction.INGRESS for live in rules):
            del fields["ingressRules"]
        # An empty list stays, since an adoption leaves alone a direction that it omits.
        return fields | _present({"keepRules": [_keep_entry(each) for each in self._keep]})

    def _warn_of(self, left_out: Sequence[LiveRule], direction: Direction) -> None:
        self.warnings.append(
            f"{len(left_out)} of its {direction} rules, such as {left_out[0].id}"
            f" ({left_out[0].rule}), are invalid in a spec or past its limits, so keepRules spares"
            f" every undeclared {direction} rule: correct them, then remove that entry"
        )
        if lost := [each.id for each in left_out if not _EVERY_RULE.spares(each)]:
            self.warnings.append(
                f"keepRules cannot spare {', '.join(lost)}: Enforce would remove them"
            )

    def _permissions(self, rules: Iterable[LiveRule]) -> tuple[list[Fields], list[LiveRule]]:
        """The rules regrouped by protocol, ports and end, and those that a spec cannot hold."""
        grouped: dict[tuple[Traffic, str], list[LiveRule]] = defaultdict(list)
        left_out, peers, items = [], 0, 0
        # Those that keepRules cannot spare get the room first.
        for each in sorted(rules, key=lambda each: (_EVERY_RULE.spares(each), each.rule)):
            entry = each.rule.traffic, expiry_tag_for(each.tagged_end) or ""
            opens_item = len(grouped.get(entry, ())) % MAX_ITEMS == 0
            fits = peers < MAX_PEERS and items + opens_item <= MAX_ITEMS
            if fits and _is_valid({"ingressRules": [self._permission([each])]}):
                grouped[entry].append(each)
                self.declared.append(each)
                peers, items = peers + 1, items + opens_item
            else:
                left_out.append(each)
        permissions = [
            self._permission(chunk)
            for entry in sorted(grouped)
            for chunk in chunked(sorted(grouped[entry], key=lambda each: each.rule), MAX_ITEMS)
        ]
        return _with_port_lists(permissions), left_out

    def _permission(self, rules: Sequence[LiveRule]) -> Fields:
        _, protocol, first, last = rules[0].rule.traffic
        fields: Fields = {"ipProtocol": "all" if protocol == ALL_PROTOCOLS else protocol}
        fields |= {
            key: port for key, port in (("fromPort", first), ("toPort", last)) if port != ANY
        }
        fields |= _present({"expiresAt": expiry_tag_for(rules[0].tagged_end)})
        for each in rules:
            fields.setdefault(_PEER_FIELDS[each.rule.peer.kind][0], []).append(self._peer(each))
        return fields

    def _peer(self, live: LiveRule) -> Fields:
        kind, value = live.rule.peer
        fields: Fields = {_PEER_FIELDS[kind][1]: value}
        if value == self._group.id:
            fields = {"self": True}
        elif target := self._keys.get(value):
            elsewhere = target.namespace if target.namespace != self._key.namespace else None
            fields = {"groupRef": {"from": _present({"name": target.name, "namespace": elsewhere})}}
        elif live.user_id != self._group.account:
            fields["userID"] = live.user_id
        return _present(fields | {"description": live.description})


def _with_port_lists(entries: Iterable[Fields]) -> list[Fields]:
    """Entries that differ only in their tcp or udp ports become one."""

    def peers(entry: Fields) -> Fields:
        return {key: value for key, value in entry.items() if key not in ("fromPort", "toPort")}

    def kinship(entry: Fields) -> str:
        return repr(peers(entry) if entry["ipProtocol"] in PORT_PROTOCOLS else entry)

    merged = []
    for first, *others in map_reduce(entries, kinship).values():
        spans = [(each["fromPort"], each["toPort"]) for each in [first, *others] if others]
        ports = [low if low == high else f"{low}-{high}" for low, high in spans]
        listed = {"ipProtocol": first["ipProtocol"], "ports": ports} | peers(first)
        merged.append(listed if others else first)
    return merged


def _names_a_rule_set(live: LiveRule) -> bool:
    return live.owner is not None and fits(Namespace, live.owner.namespace)


def _keep_entry(keep: KeepRule) -> Fields:
    direction = keep.direction.value if keep.direction else None
    return _present(
        {"description": keep.description, "groupName": keep.group_name, "direction": direction}
    )


def _present(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value}


def _is_valid(spec: Fields) -> bool:
    try:
        parse_spec(spec)
    except InvalidSpecError:
        return False
    return True
