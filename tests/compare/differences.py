"""Finds the differences between two runs of a sequence, and looks each up in differences.toml."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from operation import LONG_POLL, Json, Operation, Sequence
from shapes import canonical

ACCEPTED = tomllib.loads(Path(__file__).with_name("differences.toml").read_text())["accepted"]
_PHRASES = Path(__file__).with_name("phrases.txt").read_text().splitlines()
_PHRASES = [line for line in _PHRASES if line and not line.startswith("#")]
_ABSENT = "<absent>"
_CHANGES_NOTHING = re.compile(r"GET_|QUERY_|SEARCH_|VIEW_|Query|PEEK|POLLING|NOTIFICATION")
# These leave no line of their own that a program could rely on.
_NO_PHRASE = re.compile(r"Exception|Cannot invoke|not set any response code|^<absent>$|^$")


@dataclass(frozen=True)
class Difference:
    index: int
    operation: str
    path: str
    rocketmq: str
    minimq: str

    @property
    def kind(self) -> str:
        """What stays the same when the sequence is shrunk."""
        path = re.sub(r"\[\d+\]|(?<=poll) \d+|\.bare [^.]*", "[]", self.path)
        codes = f" {self.rocketmq}/{self.minimq}" if path.endswith("code") else ""
        return f"{self.operation.split()[0]} {path}{codes}"

    def __str__(self) -> str:
        return f"{self.operation} :: {self.path} :: {self.rocketmq} -> {self.minimq}"


@dataclass
class Verdict:
    compared: list[Operation] = field(default_factory=list)
    """Up to where the two servers were in the same state."""
    listed: list[str] = field(default_factory=list)
    """For each listed difference that showed or ended the comparison, its case."""
    unlisted: list[Difference] = field(default_factory=list)
    agreed: int = 0
    """How many were compared, up to the first unlisted difference."""


def judge(sequence: Sequence, on_rocketmq: list[Json], on_minimq: list[Json]) -> Verdict:
    verdict = Verdict()
    history = ""
    ended_polls: set[str] = set()
    for index, (operation, real, ours) in enumerate(
        zip(sequence.operations, on_rocketmq, on_minimq, strict=False)
    ):
        if real is None and ours is None:
            continue
        verdict.compared.append(operation)
        verdict.agreed += not verdict.unlisted
        text = "".join([str(operation), *(f" [{note}]" for note in (real or {}).get("about", []))])
        step = f"{text} :: {canonical(code_of(real or {}))}"
        history += step + "\n"
        endings = [it["case"] for it in ACCEPTED if "ends" in it and re.search(it["ends"], step)]
        verdict.listed += endings
        has_parted = bool(endings)
        # A long poll is compared once, when RocketMQ has answered it at the latest.
        ours = {key: part for key, part in (ours or {}).items() if key not in ended_polls}
        ended_polls |= {key for key in real or {} if key.startswith(LONG_POLL)}
        for parts in _compare(real or {}, ours):
            difference = Difference(index, text, *parts)
            if entry := _look_up(difference, history):
                verdict.listed.append(entry["case"])
                has_parted |= entry.get("parts", False) and not _is_look(operation, entry)
            else:
                verdict.unlisted.append(difference)
                is_outcome = difference.path.endswith(("code", "messages"))
                has_parted |= is_outcome and not _CHANGES_NOTHING.match(operation.name)
        if has_parted:
            break
    return verdict


def _is_look(operation: Operation, entry: Json) -> bool:
    """A read that differs for a reason of its own leaves the states as they were."""
    return "after" not in entry and bool(_CHANGES_NOTHING.match(operation.name))


def _look_up(difference: Difference, history: str) -> Json:
    for entry in ACCEPTED:
        is_match = any(re.search(pattern, str(difference)) for pattern in entry.get("matches", []))
        if is_match and re.search(entry.get("after", ""), history, re.MULTILINE):
            return entry
    return None


def code_of(answer: Json) -> Json:
    return answer.get("code", answer.get("status", {}).get("code", _ABSENT))


def _compare(real: Json, ours: Json) -> Iterator[tuple[str, str, str]]:
    if code_of(real) != code_of(ours):
        yield "code", canonical(code_of(real)), canonical(code_of(ours))
    elif _ids(real) != _ids(ours):
        is_reordered = Counter(_ids(real)) == Counter(_ids(ours))
        yield "order of " * is_reordered + "messages", canonical(_ids(real)), canonical(_ids(ours))
    else:
        is_refused = code_of(real) not in (0, "OK")
        yield from _compare_parts("", real, ours, is_refused)


def _ids(answer: Json) -> list[str]:
    return [
        message.get("properties", {}).get("UNIQ_KEY")
        or message.get("system_properties", {}).get("message_id")
        for message in answer.get("messages", [])
    ]


def _compare_parts(
    path: str, real: Json, ours: Json, is_refused: bool
) -> Iterator[tuple[str, str, str]]:
    if path == "remark" or path.endswith("status.message"):
        # minimq says things in its own words, around the ones that programs look for.
        phrases = [phrase for phrase in _PHRASES if phrase in real]
        is_covered = phrases or not is_refused or _NO_PHRASE.search(real)
        if real != ours and not is_covered or any(phrase not in ours for phrase in phrases):
            yield path, canonical(real), canonical(ours)
    elif path.startswith(LONG_POLL) and "." not in path and _ABSENT not in (real, ours):
        yield from ((f"{path}.{part}", there, here) for part, there, here in _compare(real, ours))
    elif isinstance(real, dict) and isinstance(ours, dict):
        for key in sorted(real.keys() | ours.keys()):
            parts = real.get(key, _ABSENT), ours.get(key, _ABSENT)
            yield from _compare_parts(f"{path}.{key}".lstrip("."), *parts, is_refused)
    elif isinstance(real, list) and isinstance(ours, list) and len(real) == len(ours):
        for index, parts in enumerate(zip(real, ours, strict=True)):
            yield from _compare_parts(f"{path}[{index}]", *parts, is_refused)
    # RocketMQ lists these from a hash table, and clients read them into one.
    elif path.endswith("orderCountInfo") and set(real.split(";")) == set(ours.split(";")):
        return
    elif canonical(real) != canonical(ours):
        yield path, canonical(real), canonical(ours)
