"""What users do to objects, classes and outputs."""

from tests.promises.specs import Draft, class_spec, key_of
from tests.promises.steps.stage import Stage, step

_NO_SUCH_GROUP = "sg-0000000000000dead"
_NO_SUCH_LIST = "pl-0000000000000dead"
_CLASS_NAMES = {"c": "team"}  # the other objects use the class "default"


class Users(Stage):
    uses_vpc_tags = False

    @step
    def apply(self, name, rules=None, **fields):
        """`fields` are those of a Draft. The others stay as they were last written."""
        self.edit(name, rules, **fields)

    @step
    def change_rule(self, name, position, **fields):
        if rules := list(self.drafts[name].rules):
            position %= len(rules)
            rules[position] = rules[position]._replace(**fields)
            self.edit(name, rules)

    @step
    def revert(self, name):
        self.edit(name, self.drafts[name].earlier_rules)

    @step
    def name_group(self, name, group_name):
        """The API server allows this only until the object owns a group."""
        if not self.status_of(name).get("owned"):
            self.edit(name, group_name=group_name)

    @step
    def adopt(self, name, group_name, *, by_name=False, **fields):
        if self.status_of(name).get("owned"):
            return
        if by_name:
            self.edit(name, adopt={"byName": True}, group_name=group_name, **fields)
        else:
            self.edit(name, adopt={"groupID": self._id_of(group_name)}, group_name=None, **fields)

    @step
    def delete(self, name):
        if key_of(name) in self.api.objects:
            self.api.delete(key_of(name))
            self.record.user_changed(self.scene)

    @step
    def apply_class(self, name, **options):
        """`options` are those of `class_spec`."""
        self.world.apply_class(name, class_spec(**options))
        self.record.user_changed(self.scene)

    @step
    def apply_set(self, name, addresses):
        """`addresses` gives each network the seconds until it expires, or None."""
        entries = [
            {"cidr": cidr} | ({"expiresAt": self._time(until)} if until else {})
            for cidr, until in addresses.items()
        ]
        self.world.apply_set(name, *entries)
        self.record.user_changed(self.scene)

    @step
    def delete_set(self, name):
        if key_of(name) in self.api.sets:
            self.world.delete_set(name)
            self.record.user_changed(self.scene)

    @step
    def delete_output(self, position):
        if paths := sorted(self.outputs):
            self.remove_output(paths[position % len(paths)])
            self.record.user_changed(self.scene)

    def edit(self, name, rules=None, **fields):
        class_name = _CLASS_NAMES.get(name) if self.has_classes else None
        draft = self.drafts.get(name, Draft(class_name=class_name, vpc_tags=self.uses_vpc_tags))
        if rules is not None:
            rules = tuple(
                each._replace(peer=self.with_id(each.peer), until=self._time(each.until))
                for each in rules
            )
            draft = draft._replace(rules=rules, earlier_rules=draft.rules)
        self.drafts[name] = draft = draft._replace(**fields)
        self.api.apply(key_of(name), draft.spec(name), {"tier": draft.tier}, draft.annotations)
        self.record.user_changed(self.scene)

    def with_id(self, peer):
        match peer.split():
            case ["id", name]:
                return self._id_of(name)
            case ["list", number]:
                return dict(enumerate(self.prefix_lists)).get(int(number), _NO_SUCH_LIST)
        return peer

    def _time(self, until):
        if not isinstance(until, int | float):
            return until
        self.last_expiry = max(self.last_expiry, self.world.now + until)
        return self.world.time_in(until)

    def _id_of(self, name):
        return group.id if (group := self.find_group(name)) else _NO_SUCH_GROUP
