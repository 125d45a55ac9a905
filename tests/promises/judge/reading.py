"""Which rules a raw spec means."""

from datetime import datetime
from ipaddress import ip_network

from tests.promises.judge.oracle import Permission

_PROTOCOLS = {"6": "tcp", "17": "udp", "1": "icmp", "all": "-1"}
UNKNOWN = "?"  # a peer that is not there, and might be anything
_NOBODY = "nobody"  # a selector's match that is known to have no group


class Reading:
    """One object's rules, where a reference means the group that has its target's tags."""

    def __init__(self, key, scene, own_id):
        self._key, self._scene, self._own_id = key, scene, own_id
        self.descriptions = {}  # by permission
        self.dangling = []  # permissions whose peer is not there; they hold what they overlap
        self.matches_without_group = []  # the same for a selector's match; they hold nothing
        self.awaited = set()  # what a selector would allow, if absent objects were to come back
        self.literal_peers = set()  # the groups that it names by ID or by name
        self.has_unknown_prefix_list = False
        self.refers_to_orphan = False  # to an object that is gone, and whose group is not
        for direction in ("ingress", "egress"):
            for rule in scene.objects[key]["spec"].get(f"{direction}Rules", ()):
                for service in _services(rule) if self._is_in_force(rule) else ():
                    self._read((direction, *service), rule)

    @property
    def permissions(self):
        return set(self.descriptions)

    def _is_in_force(self, entry):
        end = entry.get("expiresAt")
        return not (end and self._scene.now) or self._scene.now < datetime.fromisoformat(end)

    def _read(self, traffic, rule):
        for peer, entry in self._peers(traffic, rule):
            if peer == UNKNOWN:
                self.dangling.append(Permission(*traffic, peer))
            elif peer == _NOBODY:
                self.matches_without_group.append(Permission(*traffic, UNKNOWN))
            else:
                text = (entry.get("description") or rule.get("description", "")).strip()
                self.descriptions.setdefault(Permission(*traffic, peer), text)

    def _peers(self, traffic, rule):
        for field, address in (("ipRanges", "cidrIP"), ("ipv6Ranges", "cidrIPv6")):
            for entry in rule.get(field, ()):
                yield str(ip_network(entry[address], strict=False)), entry
        for target in rule.get("addressSets", ()):
            found = self._scene.sets.get((target.get("namespace", self._key[0]), target["name"]))
            for entry in found["spec"]["addresses"] if found else [{"cidr": UNKNOWN}]:
                if self._is_in_force(entry):
                    yield entry["cidr"], entry
        yield from ((block, {}) for block in self._scene.blocks if rule.get("vpcCIDRs"))
        for entry in rule.get("prefixListIDs", ()):
            if name := entry.get("prefixListName"):
                ids = [each for each, its in self._scene.prefix_lists.items() if its == name]
                yield ids[0] if len(ids) == 1 else UNKNOWN, entry
                continue
            known = entry["prefixListID"] in self._scene.prefix_lists
            self.has_unknown_prefix_list |= not known
            yield entry["prefixListID"] if known else UNKNOWN, entry
        for pair in rule.get("userIDGroupPairs", ()):
            for group_id in self._groups_meant_by(traffic, pair):
                yield group_id, pair

    def _groups_meant_by(self, traffic, pair):
        scene, namespace = self._scene, self._key[0]
        if "groupID" in pair:
            return [self._literal(scene.groups.get(pair["groupID"]))]
        if "groupName" in pair:
            if self._own_id not in scene.groups and pair["groupName"] == scene.name_for(self._key):
                return [self._own_id]
            return [self._literal(scene.group_named(pair["groupName"]))]
        if wanted := pair.get("groupTags"):
            found = [each for each in scene.groups.values() if wanted.items() <= each.tags.items()]
            return [self._literal(found[0] if len(found) == 1 else None)]
        if "groupRef" in pair:
            target = pair["groupRef"]["from"]
            return [self._referred_to((target.get("namespace", namespace), target["name"]))]
        if "groupSelector" in pair:
            selector = pair["groupSelector"]
            return self._selected(traffic, selector.get("namespace", namespace), selector)
        return [self._own_id]

    def _literal(self, group):
        if group is None:
            return UNKNOWN
        self.literal_peers.add(group.id)
        return group.id

    def _referred_to(self, key):
        if key == self._key:
            return self._own_id
        if key not in self._scene.objects:
            self.refers_to_orphan |= self._scene.group_of(key) is not None
            return UNKNOWN
        group_id = self._id_of(key)
        return group_id if group_id in self._scene.groups else UNKNOWN

    def _selected(self, traffic, namespace, selector):
        scene = self._scene
        for group in scene.groups.values():
            if (key := scene.key_of(group)) and key[0] == namespace and key not in scene.objects:
                self.awaited.add(Permission(*traffic, group.id))
        for key, body in scene.objects.items():
            labels = body["metadata"].get("labels", {})
            if key[0] == namespace and selector["matchLabels"].items() <= labels.items():
                peer = self._referred_to(key)
                yield _NOBODY if peer == UNKNOWN and self._has_no_group(key) else peer

    def _has_no_group(self, key):
        """The operator may not look for the group of an object that its class refuses."""
        scene = self._scene
        return scene.terms_of(key).admit and not (scene.group_of(key) or self._id_of(key))

    def _id_of(self, key):
        return (group := self._scene.group_of(key)) and group.id


class ReadingAtRest(Reading):
    """A reference means the group that its target shows, which may be one that it only observes.

    That is safe to believe at rest, when each object's status is itself judged.
    """

    def _id_of(self, key):
        return self._scene.objects[key]["status"].get("id")


def _services(rule):
    protocol = str(rule["ipProtocol"]).lower()
    protocol = _PROTOCOLS.get(protocol, protocol)
    if spans := [str(each).split("-") for each in rule.get("ports", ())]:
        return [(protocol, int(each[0]), int(each[-1])) for each in spans]
    if protocol in ("tcp", "udp"):
        return [(protocol, rule["fromPort"], rule.get("toPort", rule["fromPort"]))]
    if protocol == "icmp":
        return [(protocol, rule.get("fromPort", -1), rule.get("toPort", -1))]
    return [(protocol, -1, -1)]
