"""What a sequence is made of. An operation is plain data, so that it can be recorded and printed.

Its texts may hold variables, which get their values when it runs: `$run` starts every name, `$now`,
`$soon` and `$later` are times, and the rest describe the earlier result that it is `about`.
"""

import json
from dataclasses import dataclass, field
from typing import Any

Json = Any

# Lets everything with a SHORT deadline come due, and nothing with a LONG one.
PAUSE = "PAUSE"
# Stands for an operation that RocketMQ had no time for before the next pause.
SKIPPED = "SKIPPED"
# The note of a long poll. Its answer is among those of the next pause, if it has come by then.
HELD = "held"
LONG_POLL = "long poll"
# The note of the pop before a long poll. A changed deadline of its messages would race for that.
UNANSWERED = "unanswered"
# The note of a pause in which producers answer the checks of their transactions.
ANSWERING = "answering"
# The super user of a cluster that checks signatures, and every user's password.
ADMIN = "admin"
PASSWORD = "secret"
SHORT_MS = 10_000
LONG_MS = 3_600_000


@dataclass(frozen=True)
class Operation:
    name: str
    """RocketMQ's name for a request code, or a gRPC method."""
    fields: dict[str, Json] = field(default_factory=dict)
    """The header, or the whole gRPC request."""
    body: Json = None
    client: int = 0
    about: str = ""
    """A kind of earlier result, such as `popped`. Without one of that kind it is passed over."""
    pick: int = 0
    notes: tuple[str, ...] = ()
    """What is unusual about it, for the rules in differences.toml."""
    user: str = ""
    """Who signs it, if anybody."""

    @property
    def is_grpc(self) -> bool:
        return not self.name.isupper()

    def __str__(self) -> str:
        parts = [self.name, *(f"[{note}]" for note in self.notes)]
        parts += [f"client={self.client}"] if self.client else []
        parts += [f"user={self.user}"] if self.user else []
        parts += [f"about={self.about}#{self.pick}"] if self.about else []
        parts += [json.dumps(part, ensure_ascii=False) for part in (self.fields, self.body) if part]
        return " ".join(parts).replace("${run}", "")


@dataclass(frozen=True)
class Sequence:
    seed: int
    operations: tuple[Operation, ...]
    alone: bool
    """Whether it reads or changes what a whole cluster shares."""
