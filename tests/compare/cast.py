"""The topics and groups of one sequence, and the dice that it is generated with."""

import random
from typing import TypeVar

from operation import LONG_MS, SHORT_MS

T = TypeVar("T")

# A topic's name says its type. RocketMQ picks among several queues at random, so most have one.
TYPES = {"plain": "", "normal": "NORMAL", "fifo": "FIFO", "delay": "DELAY", "half": "TRANSACTION"}
TYPES |= {"wide": "FIFO", "ranked": "PRIORITY"}
# A group's name says how it reads. `ordered` pops by Remoting; `sdk` and `sdkfifo` use gRPC.
GROUPS = ("pulls", "pops", "ordered", "sdk", "sdkfifo")
# The last two have one Java hash code.
TAGS = ("A", "A", "B", "Aa", "BB")
_TAG_FILTERS = ("*",) * 30 + ("A", "A", "B", "A || B") * 4 + ("Aa", "", " ", "||")
FILTERS = [("TAG", tags) for tags in _TAG_FILTERS]
FILTERS += [("SQL92", sql) for sql in ("n > 1", "TAGS = 'A' OR n IS NULL") * 3 + ("n >",)]
BORN = 1_700_000_000_000


def named(name: str) -> str:
    return "${run}" + name


class Cast(random.Random):
    """Most operations go to one topic and one group, so that they meet."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.topics = self.sample([*TYPES, "plain", "plain", "normal"], 2)
        self.groups = self.sample(GROUPS, 2)
        self.may_wait = True
        self.has_sdk = False
        self.delays_by_level = self.chance(40)
        """Levels and timers overtake each other, so a sequence has SHORT ones of one kind."""
        self.is_rough = self.chance(35)
        """Whether it deletes, and uses stale handles. The servers often part ways over those."""
        self.tags = TAGS if self.chance(15) else TAGS[:-1]
        """The servers part ways over two tags with one hash code, too."""
        self.renewing_clients = {client for client in (0, 1) if self.chance(15)}
        """The push consumers among the gRPC clients."""
        self._sent = 0

    def one(self, *options: T) -> T:
        return self.choice(options)

    def chance(self, percent: float) -> bool:
        return self.random() * 100 < percent

    def usually(self, usual: T, *others: T) -> T:
        return usual if self.chance(85) else self.choice(others)

    def topic(self) -> str:
        return named(self.usually(self.topics[0], self.topics[1], self.topics[1], "absent"))

    def group(self) -> str:
        return named(self.usually(self.groups[0], self.groups[1], self.groups[1], "nobody"))

    def readable_topic(self) -> str:
        """Also those that a broker makes for a group."""
        group, topic = self.group(), self.topic()
        derived = (f"%RETRY%{group}", f"%DLQ%{group}", f"%DLQ%{group}", f"%RETRY%{group}_{topic}")
        return topic if self.chance(70) else self.choice(derived)

    def queue(self, topic: str) -> int:
        return self.usually(self.randrange(queue_count(topic)), 0, 0, 0, 1, 3)

    def span(self, topic: str = "") -> int:
        """Messages of several queues come back in any order, so those stay hidden."""
        is_short = self.may_wait and queue_count(topic) == 1 and self.chance(80)
        return SHORT_MS if is_short else LONG_MS

    def message_id(self) -> str:
        self._sent += 1
        return named(f"m{self._sent}")


def queue_count(topic: str) -> int:
    return 3 if topic in (named("wide"), named("ranked")) else 1
