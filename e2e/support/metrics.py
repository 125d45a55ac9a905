"""The operator's metrics. Names here leave out the prefix `sg_operator_`."""

from prometheus_client.parser import text_string_to_metric_families

from e2e.stack.wait import eventually

PREFIX = "sg_operator_"


class Scrape:
    """The samples at one instant."""

    def __init__(self, text):
        families = text_string_to_metric_families(text)
        self._samples = [sample for family in families for sample in family.samples]

    def total(self, name, **labels):
        return sum(
            each.value for each in self._named(name) if labels.items() <= each.labels.items()
        )

    def label_values(self, name, label):
        return {each.labels[label] for each in self._named(name)}

    def _named(self, name):
        return [each for each in self._samples if each.name == PREFIX + name]


class Metrics:
    def __init__(self, operator):
        self._operator = operator

    def scrape(self):
        return Scrape(self._operator.get("/metrics"))

    def wait_for_sweeps(self, count):
        """Wait for this many whole sweeps. One that is under way does not count."""
        target = self.scrape().total("sweeps_total") + count + 1
        eventually(lambda: self.scrape().total("sweeps_total") >= target)
