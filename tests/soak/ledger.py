"""What was sent, against what arrived."""

import time
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field

from harness.process import HarnessError


@dataclass(slots=True)
class Entry:
    sender: str
    key: str
    intent: str
    checksum: int
    due: float
    """When it was handed to its sender, or else the end of its delay."""
    groups: Collection[str]
    """Those that must get it: none, after a rollback."""
    acknowledged_at: float | None = None
    arrivals: dict[str, float] = field(default_factory=dict)
    """When each group first got it."""


class Ledger:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.repeats = 0
        self._open: dict[int, Entry] = {}

    def add(
        self, sender: str, key: str, intent: str, padding: str, due: float, groups: Collection[str]
    ) -> tuple[int, str]:
        """Returns the new message's number and body."""
        number = len(self.entries)
        body = f"{number}:{intent}:{padding}"
        groups = () if intent.startswith("rollback") else groups
        self._open[number] = Entry(sender, key, intent, zlib.crc32(body.encode()), due, groups)
        self.entries.append(self._open[number])
        return number, body

    def acknowledge(self, number: int) -> None:
        self.entries[number].acknowledged_at = time.time()
        self._settle(number)

    def write_off(self, senders: Collection[str]) -> None:
        """What a killed sender had not been told of may arrive or not."""
        for number, entry in list(self._open.items()):
            if entry.sender in senders and not entry.acknowledged_at:
                del self._open[number]

    def arrive(self, number: int, group: str, checksum: int, at: float) -> None:
        entry = self.entries[number]
        for is_wrong, how in (
            (group not in entry.groups, "though it is not for that group"),
            (checksum != entry.checksum, "with another body"),
            (at < entry.due, f"{entry.due - at:.3f} s early"),
        ):
            if is_wrong:
                raise HarnessError(f"message {number} reached {group} {how}: {entry}")
        self.repeats += group in entry.arrivals
        entry.arrivals[group] = min(at, entry.arrivals.get(group, at))
        self._settle(number)

    def _settle(self, number: int) -> None:
        entry = self.entries[number]
        if entry.acknowledged_at and len(entry.arrivals) == len(entry.groups):
            self._open.pop(number, None)

    def is_settled(self) -> bool:
        return not self._open

    def longest_wait(self) -> float:
        """For how many seconds a message has been due, and not reached all its groups."""
        now = time.time()
        return now - min((entry.due for entry in self._open.values()), default=now)

    def missing(self) -> str:
        oldest = sorted(self._open.items(), key=lambda item: item[1].due)[:5]
        return "".join(
            f"\n  {number} is owed to {set(entry.groups) - set(entry.arrivals)}: {entry}"
            for number, entry in oldest
        )

    def slowest(self) -> dict[str, float]:
        """For each group, the most seconds that an acknowledged, due message took to arrive."""
        seconds: dict[str, float] = {}
        for entry in self.entries:
            for group, at in entry.arrivals.items():
                since = max(entry.due, entry.acknowledged_at or at)
                seconds[group] = max(at - since, seconds.get(group, 0))
        return dict(sorted(seconds.items()))

    def check_order(self) -> None:
        """Messages may come again, but each key's first deliveries are in the order of sending."""
        latest: dict[tuple[str, str], float] = {}
        for number, entry in enumerate(self.entries):
            for group, at in entry.arrivals.items() if entry.intent == "ordered" else ():
                if at < latest.get((group, entry.key), 0):
                    raise HarnessError(f"message {number} overtook another in {group}: {entry}")
                latest[group, entry.key] = at
