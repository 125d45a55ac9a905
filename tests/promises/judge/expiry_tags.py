"""At rest, a rule's tag gives the latest end among all who declare it."""

import re

from tests.promises.judge.oracle import FOREVER
from tests.promises.judge.removals import parties_of
from tests.promises.judge.verdicts import NotConverged

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


def check_expiry_tags(scene, record):
    parties = {party.key: party for party in parties_of(scene, record)}
    for group in scene.groups.values():
        for entry in group.rules.values():
            if entry.expiry_tag and not _RFC_3339.fullmatch(entry.expiry_tag):
                raise NotConverged(f"{group.name} has a tag that is no RFC 3339 time: {entry}")
            maker = parties.get(entry.maker or scene.key_of(group))
            if maker and maker.is_active and maker.declares(group, entry):
                soonest, latest = _bounds(group, entry, maker, parties.values())
                if not soonest <= entry.tagged_end <= latest:
                    wanted = " to ".join(map(_words, dict.fromkeys([soonest, latest])))
                    raise NotConverged(f"{group.name} has {entry}, whose tag should be {wanted}")


def _bounds(group, entry, maker, parties):
    """An object or a source that cannot be read just now may count with the end that it had."""
    permission, certain = entry.permission, []
    possible = [entry.tagged_end] if maker.awaits(entry) else []  # for one that is not back yet
    for party in parties:
        is_declarer = party.is_active and party.declares(group, entry)
        if is_declarer and party.is_banned and party is not maker:
            # It counts only if it shared the rule before its class banned it.
            possible += [
                ends[permission] for ends in (party.reading.ends, party.kept) if permission in ends
            ]
        elif is_declarer:
            certain.append(party.reading.ends[permission])
            possible += [party.kept[permission]] if permission in party.kept else []
        elif party.group == group or group.id in party.ledger.group_ids:
            known = party.ledger.latest_ends, {} if party.is_active else party.reading.ends
            possible += [ends[permission] for ends in known if permission in ends]
    return max(certain), max(certain + possible)


def _words(end):
    return "absent" if end == FOREVER else end.isoformat()
