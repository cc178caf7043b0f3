"""Makes answers comparable. What differs between any two runs is replaced by its shape, so that a
missing or malformed id, address or time is still a difference."""

import base64
import json
import re
import tempfile
import time
from datetime import datetime

from operation import LONG_MS, Json
from remoting import decode_properties

# What the names of a sequence start with, and those that RocketMQ's proxy makes for itself.
_OWNER = re.compile(r"r[0-9a-f]{8}-|DefaultHeartBeatSyncer|CLIENT_INNER_PRODUCER")
_SHAPES = (
    (re.compile(r"\b7F000001[0-9A-F]{24}\b"), "<offset id>"),
    (re.compile(r"\b[0-9A-F]{32}\b|\b[0-9A-F]{56}\b"), "<id>"),
    (re.compile(r"127\.0\.0\.1:\d+"), "<address>"),
    (re.compile(r"\d{4}-\d\d-\d\d#[\d:]+"), "<date>"),
    (re.compile(re.escape(tempfile.gettempdir()) + r"/\S*"), "<path>"),
)
_MILLIS = re.compile(r"\b1\d{12}\b")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
# Positions in the log, sizes on disk and rates: only whether there is one can be compared.
_AMOUNTS = re.compile(
    r"position|preparedPosition|physicOffset|physicSize|commitLogOffset|tranStateTableOffset"
    r"|indexLastUpdatePhyoffset|delayTime|.*Tps|tps|avgpt|sum|total(Inflight)?Diff"
    r"|(wipe|add)TopicCount|total(Topic|Group)Num|(cq|offset)TableSize"
)
_HELD = re.compile(r"(SCHEDULE_TOPIC_XXXX|RMQ_SYS_TRANS_HALF_TOPIC)\.maxOffset")
# Every other list in a Remoting body is a Java set.
_ORDERED = ("messages", "queueData", "next", "message_queues", "assignments", "entries", "keys")


class Shaper:
    """For the answers of one run of one sequence."""

    def __init__(self, run: str, alone: bool) -> None:
        self._run = run
        self._alone = alone
        self._counters: dict[str, int] = {}

    def shape(self, value: Json, key: str = "", path: str = "") -> Json:
        if isinstance(value, dict):
            own = {name: part for name, part in value.items() if not self._is_foreign(name)}
            return {
                self._text(name): self.shape(part, name, f"{path}.{name}")
                for name, part in own.items()
            }
        if isinstance(value, list):
            own_items = [item for item in value if not self._is_foreign(json.dumps(item))]
            items = [self.shape(item, "", path) for item in own_items]
            return items if key in _ORDERED else sorted(items, key=_rank)
        if key == "counter" or _HELD.search(path):
            return self._counter(path, value)
        if key == "properties" and "\x01" in value:
            return self.shape(decode_properties(value), "", path)
        if _AMOUNTS.fullmatch(key) and re.fullmatch(r"-?[\d.Ee-]+", str(value)):
            return f"<{type(value).__name__}>"
        if key == "lastUpdateTimestamp" and _HELD.search(path.replace(key, "maxOffset")):
            return "<int>"
        if key in ("recallHandle", "recall_handle"):
            return self._text(base64.urlsafe_b64decode(value + "==").decode())
        if key == "invisibleTime" and path.startswith("CHANGE_") and int(value) > 0:
            # That of an ordered message counts from its pop.
            return "<long>" if int(value) >= LONG_MS else "<short>"
        if key == "receipt_handle":
            return "<handle>" if value else value
        if key == "Signature":
            return "<signature>"
        if key in ("port", "listenPort"):
            return "<port>"
        if type(value) is int and _MILLIS.fullmatch(str(value)):
            return _time(value)
        return self._text(value) if isinstance(value, str) else value

    def _is_foreign(self, text: str) -> bool:
        return any(run != self._run for run in _OWNER.findall(text))

    def _counter(self, path: str, counter: int) -> str:
        """Versions and held messages count for all sequences, so only steps are compared."""
        last, self._counters[path] = self._counters.get(path), counter
        return f"{counter - last:+}" if self._alone and last is not None else "<counter>"

    def _text(self, text: str) -> str:
        if _INSTANT.fullmatch(text):
            return str(_time(round(datetime.fromisoformat(text).timestamp() * 1000)))
        for pattern, shape in _SHAPES:
            text = pattern.sub(shape, text)
        return _MILLIS.sub(lambda found: str(_time(int(found[0]))), text).replace(self._run, "")


def _rank(item: Json) -> str:
    """minimq hides passwords, so they must not decide the order of users."""
    is_user = isinstance(item, dict) and "password" in item
    return canonical(item | {"password": None} if is_user else item)


def _time(millis: int) -> int | str:
    """Times that the generator has chosen lie long ago, and stay as they are."""
    ahead = millis - time.time() * 1000
    if ahead < -24 * LONG_MS:
        return millis
    return "<later>" if ahead > LONG_MS / 2 else "<time>"


def canonical(value: Json) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
