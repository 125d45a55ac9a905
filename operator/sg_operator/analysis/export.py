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
    """A unique object name for each group, by group ID.

    All groups that would share a name get their ID appended, so that order decides nothing.
    """
    names = {group.id: _base_name(group) for group in groups}
    while shared := {name for name, count in Counter(names.values()).items() if count > 1}:
        names = {
            group_id: f"{name[:_MAX_STEM].rstrip('-.')}-{group_id}" if name in shared else name
            for group_id, name in names.items()
        }
    return names


def _base_name(group: LiveGroup) -> str:
    """The preferred name for a group's object: its owner's, or one made from its EC2 name."""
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
            "metadata": _non_empty({"name": self._key.name, "namespace": self._key.namespace}),
            "spec": _non_empty(
                {
                    "adopt": self._adopt(),
                    "mode": "Observe",
                    "deletionPolicy": "Retain",
                    "name": self._valid_text("name", group.name),
                    "description": self._valid_text("description", group.description),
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
        """Comment on each declared rule whose time has passed, since Enforce would remove it."""
        for live in (live for live in self.declared if live.is_past_its_end(now)):
            self._comment(
                f"{live.id} ({live.rule}) expired at {expiry_tag_for(live.tagged_end)}, so Enforce"
                " removes it: to keep it, give its entry a later expiresAt, or none"
            )

    def _check(self, spec: Fields) -> None:
        """Warn of the mistakes and errors that the operator would find in the exported spec.

        A live rule can be a mistake too. It is declared all the same, so that it stays.
        """
        try:
            mistakes = group_mistakes(spec, normalise(spec), {}, {})
            self.warnings += (str(mistake.warning) for mistake in mistakes)
        except InvalidSpecError as error:
            self.warnings.append(f"correct its manifest before you apply it: {error}")

    def _spare_group(self) -> None:
        """If a service or a controller manages the group, say so, and keep its rules undeclared.

        With `take_over`, it only warns.
        """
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
        """Add a keepRules entry, and a comment, for each controller that manages some rules."""
        managers = Counter(filter(None, (rule_manager(live, self._peers) for live in rules)))
        for (name, keep), count in sorted(managers.items(), key=str):
            self._keep.append(keep)
            which = (
                f'those from groups named "{keep.group_name}"'
                if keep.group_name
                else f'those described as "{keep.description}"'
            )
            self._comment(f"{name} manages {count} of its rules, so keepRules spares {which}")

    def _spare_rule_sets(self, rules: Sequence[LiveRule]) -> list[str]:
        """Comment on the rules that rule sets made, and return their namespaces to accept."""
        makers = Counter(live.owner for live in rules if live.owner and _names_a_rule_set(live))
        for maker, count in sorted(makers.items()):
            self._comment(
                f"the rule set {maker} made {count} of its rules, which stay undeclared: apply this"
                " in that cluster, or Enforce removes them"
            )
        return sorted({maker.namespace for maker in makers} - {self._key.namespace})

    def _is_managed_elsewhere(self, live: LiveRule) -> bool:
        """Whether a rule is left undeclared, because a rule set or another manager has it.

        Of another manager's, that is never one which keepRules cannot spare: Enforce would remove
        it.
        """
        if _names_a_rule_set(live):
            return True
        if self._left_to_manager:
            return _EVERY_RULE.spares(live)
        return rule_manager(live, self._peers) is not None

    def _comment(self, text: str) -> None:
        """Add a warning that is also written into the manifest as a comment."""
        self.warnings.append(text)
        self.comments.append(text)

    def _adopt(self) -> Fields:
        """The spec's `adopt`, with `from` if the group's tags name a valid owner."""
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

    def _valid_text(self, field: str, text: str) -> str | None:
        """The group's name or description for the spec, or None with a warning if it is invalid."""
        if _is_valid({field: text, "adopt": {"groupID": self._group.id}, "mode": "Observe"}):
            return text.strip()
        self.warnings.append(f"a spec cannot hold its {field}, which is omitted and stays as it is")
        return None

    def _tags(self) -> list[Fields]:
        """The group's tags that a spec can declare. There are none if its manager keeps it."""
        live = self._group.tags
        if no_room := no_room_for_tags(live, [NAME]):
            self.warnings.append(no_room.message)
        if self._left_to_manager:
            return []
        tags = [{"key": key, "value": live[key]} for key in sorted(live)]
        tags = [
            tag
            for tag in tags
            if not tag["key"].startswith(ACK_PREFIX) and _is_valid({"tags": [tag]})
        ]
        if left_out := ", ".join(tag["key"] for tag in tags[MAX_TAGS:]):
            self.warnings.append(f"a spec holds {MAX_TAGS} tags; these stay unmanaged: {left_out}")
        return tags[:MAX_TAGS]

    def _rules(self, rules: Sequence[LiveRule]) -> Fields:
        """The spec's `ingressRules`, `egressRules` and `keepRules` for these live rules."""
        ours = {live.rule for live in rules if not self._is_managed_elsewhere(live)}
        # Of two spellings of one rule, the planner goes by the first.
        distinct: dict[Rule, LiveRule] = {
            live.rule: live for live in reversed(rules) if live.rule in ours
        }
        fields: Fields = {}
        for direction in Direction:
            own = [live for live in distinct.values() if live.rule.traffic.direction is direction]
            fields[f"{direction}Rules"], left_out = self._entries(own)
            if left_out:
                self._keep.append(KeepRule("*", direction=direction))
                self._warn_of_left_out(left_out, direction)
        if not any(live.rule.traffic.direction is Direction.INGRESS for live in rules):
            del fields["ingressRules"]
        # An empty list stays, since an adoption leaves alone a direction that it omits.
        return fields | _non_empty({"keepRules": [_keep_entry(keep) for keep in self._keep]})

    def _warn_of_left_out(self, left_out: Sequence[LiveRule], direction: Direction) -> None:
        """Warn of the rules that a spec cannot declare, and of those that Enforce would remove."""
        self.warnings.append(
            f"{len(left_out)} of its {direction} rules, such as {left_out[0].id}"
            f" ({left_out[0].rule}), are invalid in a spec or past its limits, so keepRules spares"
            f" every undeclared {direction} rule: correct them, then remove that entry"
        )
        if lost := [live.id for live in left_out if not _EVERY_RULE.spares(live)]:
            self.warnings.append(
                f"keepRules cannot spare {', '.join(lost)}: Enforce would remove them"
            )

    def _entries(self, rules: Iterable[LiveRule]) -> tuple[list[Fields], list[LiveRule]]:
        """Group rules into entries by protocol, ports and end.

        Also return those that do not fit.
        """
        grouped: dict[tuple[Traffic, str], list[LiveRule]] = defaultdict(list)
        left_out, peers, items = [], 0, 0
        # Those that keepRules cannot spare get the room first.
        for live in sorted(rules, key=lambda live: (_EVERY_RULE.spares(live), live.rule)):
            entry = live.rule.traffic, expiry_tag_for(live.tagged_end) or ""
            opens_item = len(grouped.get(entry, ())) % MAX_ITEMS == 0
            fits = peers < MAX_PEERS and items + opens_item <= MAX_ITEMS
            if fits and _is_valid({"ingressRules": [self._entry([live])]}):
                grouped[entry].append(live)
                self.declared.append(live)
                peers, items = peers + 1, items + opens_item
            else:
                left_out.append(live)
        permissions = [
            self._entry(chunk)
            for entry in sorted(grouped)
            for chunk in chunked(sorted(grouped[entry], key=lambda live: live.rule), MAX_ITEMS)
        ]
        return _with_port_lists(permissions), left_out

    def _entry(self, rules: Sequence[LiveRule]) -> Fields:
        """One entry of a spec, for rules that have the same protocol, ports and end."""
        _, protocol, first, last = rules[0].rule.traffic
        fields: Fields = {"ipProtocol": "all" if protocol == ALL_PROTOCOLS else protocol}
        fields |= {
            key: port for key, port in (("fromPort", first), ("toPort", last)) if port != ANY
        }
        fields |= _non_empty({"expiresAt": expiry_tag_for(rules[0].tagged_end)})
        for live in rules:
            list_name, _ = _PEER_FIELDS[live.rule.peer.kind]
            fields.setdefault(list_name, []).append(self._peer(live))
        return fields

    def _peer(self, live: LiveRule) -> Fields:
        """A rule's peer as a spec writes it.

        An exported group becomes a reference to its object.
        """
        kind, value = live.rule.peer
        fields: Fields = {_PEER_FIELDS[kind][1]: value}
        if value == self._group.id:
            fields = {"self": True}
        elif target := self._keys.get(value):
            elsewhere = target.namespace if target.namespace != self._key.namespace else None
            fields = {
                "groupRef": {"from": _non_empty({"name": target.name, "namespace": elsewhere})}
            }
        elif live.user_id != self._group.account:
            fields["userID"] = live.user_id
        return _non_empty(fields | {"description": live.description})


def _with_port_lists(entries: Iterable[Fields]) -> list[Fields]:
    """Entries that differ only in their tcp or udp ports become one."""

    def peers(entry: Fields) -> Fields:
        return {key: value for key, value in entry.items() if key not in ("fromPort", "toPort")}

    def merge_key(entry: Fields) -> str:
        return repr(peers(entry) if entry["ipProtocol"] in PORT_PROTOCOLS else entry)

    merged = []
    for first, *others in map_reduce(entries, merge_key).values():
        spans = [(entry["fromPort"], entry["toPort"]) for entry in [first, *others] if others]
        ports = [low if low == high else f"{low}-{high}" for low, high in spans]
        listed = {"ipProtocol": first["ipProtocol"], "ports": ports} | peers(first)
        merged.append(listed if others else first)
    return merged


def _names_a_rule_set(live: LiveRule) -> bool:
    """Whether a rule's tags name a rule set, in a namespace that could exist."""
    return live.owner is not None and fits(Namespace, live.owner.namespace)


def _keep_entry(keep: KeepRule) -> Fields:
    """An item of the spec's `keepRules`."""
    direction = keep.direction.value if keep.direction else None
    return _non_empty(
        {"description": keep.description, "groupName": keep.group_name, "direction": direction}
    )


def _non_empty(fields: Fields) -> Fields:
    """The fields that have a value."""
    return {key: value for key, value in fields.items() if value}


def _is_valid(spec: Fields) -> bool:
    """Whether these fields pass the checks on a spec."""
    try:
        parse_spec(spec)
    except InvalidSpecError:
        return False
    return True
