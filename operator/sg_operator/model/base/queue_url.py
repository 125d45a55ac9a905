"""What an SQS queue's URL says about the queue."""

import re
from typing import NamedTuple, Self

_URL = re.compile(r"https?://([\w.:\[\]-]+)/([0-9]{12})/([\w-]{1,80}(?:\.fifo)?)", re.ASCII)
_REGION = re.compile(r"(?:^|\.)(?:sqs(?:-fips)?\.([a-z0-9-]+-[0-9]+)|([a-z0-9-]+-[0-9]+)\.queue)\.")


class QueueUrl(NamedTuple):
    url: str
    region: str | None  # None for a host that names none, such as an emulator's
    account: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _URL.fullmatch(text)):
            example = "https://sqs.eu-west-1.amazonaws.com/111122223333/sg-operator"
            raise ValueError(f'"{text}" is not an SQS queue\'s URL, such as {example}')
        region = _REGION.search(match[1])
        return cls(text, (region[1] or region[2]) if region else None, match[2], match[3])

    def arn(self, partition: str) -> str:
        return f"arn:{partition}:sqs:{self.region or '*'}:{self.account}:{self.name}"
