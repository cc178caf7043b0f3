"""The groups, and what one round does to them, drawn from a seed."""

import random
from dataclasses import dataclass, field
from typing import Any

RETRIES = 2
ALWAYS = 99
TRANSACTIONS = ["commit", "commit", "commit-on-check", "rollback", "rollback-on-check"]


@dataclass(frozen=True)
class Group:
    """It reads the topic of its own name."""

    name: str
    tags: tuple[str, ...] = ("*",)
    """Those of each member."""
    pops: bool = False
    retries: bool = True

    @property
    def broadcasts(self) -> bool:
        return self.name.endswith("broadcast")

    @property
    def disagrees(self) -> bool:
        return len(set(self.tags)) > 1

    @property
    def members(self) -> list[str]:
        return [f"{self.name}-{number}" for number in range(len(self.tags))]


SHIPPING = Group("shipping")
GROUPS = [
    Group("java", ("*", "*")),
    Group("java-orderly"),
    Group("java-broadcast", ("*", "*"), retries=False),
    Group("java-split", ("a", "b"), retries=False),
    Group("java-lite", retries=False),
    Group("java-pop", pops=True),
    Group("go"),
    Group("go-orderly"),
    Group("go-broadcast", retries=False),
    Group("grpc-push", pops=True),
    Group("grpc-fifo", pops=True),
    Group("grpc-simple", pops=True),
]


@dataclass
class Message:
    key: str
    group: Group
    intent: str = "plain"
    pause_millis: int = 0
    failures: int = 0
    shipment_pause: int | None = None
    is_disturbed: bool = False
    """A fault or a blind jump may have cost it attempts that its listener did not fail."""
    may_be_dropped: bool = False
    """Its client is Go's, which drops a message whose retry is refused."""

    @property
    def body(self) -> str:
        shipment = "-" if self.shipment_pause is None else self.shipment_pause
        return f"{self.key}:{self.pause_millis}:{self.failures}:{shipment}"

    @property
    def shipment(self) -> "Message":
        return Message(f"{self.key}-shipment", SHIPPING)

    @property
    def rolls_back(self) -> bool:
        return self.intent.startswith("rollback")


@dataclass
class Lane:
    """One group's part in a round."""

    group: Group
    messages: list[Message]
    faults: list[dict[str, Any]]
    provocation: str | None
    dice: random.Random


@dataclass
class Round:
    lanes: list[Lane] = field(default_factory=list)
    jump: str | None = None


def draw(seed: int, number: int, groups: list[Group]) -> Round:
    dice = random.Random(f"{seed}/{number}")
    plan = Round(jump=dice.choice(["5s", "1m", "10m"]) if dice.random() < 0.15 else None)
    for group in dice.sample(groups, min(3, len(groups))):
        keys = [f"{number}-{group.name}-{index}" for index in range(dice.randint(1, 5))]
        messages = [_message(dice, key, group) for key in keys]
        faults = [_fault(dice, group) for _ in range(dice.choice([0, 0, 1, 1, 2]))]
        provocation = dice.choice([None, None, None, None, "redeliver", "rebalance"])
        for message in messages:
            message.is_disturbed = bool(faults or plan.jump or provocation)
            message.may_be_dropped = group.name.startswith("go") and any(
                (fault["on"], fault["fault"]) == ("send_back", "busy") for fault in faults
            )
        plan.lanes.append(Lane(group, messages, faults, provocation, random.Random(dice.random())))
    return plan


def _message(dice: random.Random, key: str, group: Group) -> Message:
    intent = dice.choices(["plain", "delayed", dice.choice(TRANSACTIONS)], [14, 1, 5])[0]
    message = Message(key, group, intent, dice.choice([0, 0, 0, 5, 50, 400]))
    if group.retries:
        message.failures = dice.choices([0, 1, RETRIES, ALWAYS], [14, 3, 1, 2])[0]
    if group.name == "java-pop":
        # At its last retry this client throws, answers nothing, and makes no dead letter.
        message.failures = min(message.failures, 1)
    if intent != "delayed" and dice.random() < 0.25:
        message.shipment_pause = dice.choice([0, 100])
    return message


def _fault(dice: random.Random, group: Group) -> dict[str, Any]:
    """None that costs a client a timeout of 30 s."""
    kinds = ["receive duplicate"] * 4 + ["receive slow", "receive busy", "ack slow", "ack busy"]
    kinds += ["send_back slow", "send_back busy", "end_transaction busy", "send slow"]
    if group.name.startswith("java"):
        kinds += ["receive disconnect", "ack disconnect"]
    operation, kind = dice.choice(kinds).split()
    fault = {"on": operation, "fault": kind, "times": dice.randint(1, 2)}
    fault["topic" if operation in ("send", "end_transaction") else "group"] = group.name
    return {**fault, "delay": "150ms"} if kind == "slow" else fault
