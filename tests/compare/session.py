"""Runs one sequence on one cluster, of either kind, and returns the shapes of its answers."""

import base64
import json
import math
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from string import Template

import checks
import signing
from catalog import CODES, OF_NAME_SERVER
from differences import code_of
from memory import Memory
from operation import (
    ANSWERING,
    HELD,
    LONG_MS,
    LONG_POLL,
    PAUSE,
    SHORT_MS,
    SKIPPED,
    UNANSWERED,
    Json,
    Operation,
    Sequence,
)
from proxy import ProxyClient
from remoting import Connections, encode_batch, encode_properties
from shapes import Shaper, canonical

_READS = re.compile(r"GET_|QUERY_|SEARCH_|VIEW_|Query")
# RocketMQ rounds a timer down to its second.
_PHASE_SECONDS = SHORT_MS / 1000 - 1.5
# RocketMQ brings a popped message back some seconds late.
PAUSE_SECONDS = SHORT_MS // 1000 + 9
_ANSWERS_WITHIN_SECONDS = 0.5
_SETTLES_FOR_DEAD_LETTERS = 5
_STARTS_ANYWHERE = re.compile(r'wide|ranked.*"order": "true"|(ordered|sdkfifo).*ranked')
_IS_HELD = re.compile(r"TRAN_MSG|DELAY|TIMER_|TRANSACTION|delivery_timestamp")
_NUMBER = re.compile(r"#\$\w+")


@dataclass(frozen=True)
class Target:
    namesrv: str
    broker: str
    grpc: str
    pause: Callable[[float], None]
    """Lets so many seconds pass."""
    settle: Callable[[], None]
    """Returns once what was acknowledged has reached every index, offset and route."""
    hurry_seconds: float = math.inf
    """So long after a SHORT deadline may have been set, all is skipped up to the next pause."""


class Session:
    def __init__(self, target: Target, sequence: Sequence) -> None:
        self._target = target
        self._sequence = sequence
        self._run = f"r{secrets.token_hex(4)}-"
        self._shaper = Shaper(self._run, sequence.alone)
        self._memory = Memory()
        self._connections = Connections()
        self._grpc_clients: dict[int, ProxyClient] = {}
        self._since = math.inf
        """When the first SHORT deadline since the last pause may have been set."""

    def run(self) -> tuple[Sequence, list[Json]]:
        """What was run, and an answer for each operation: `None` for those that had nothing to be
        about. The answers end early if a busy machine has let a SHORT deadline come near."""
        operations, is_timed = list(self._sequence.operations), not self._sequence.alone
        answers: list[Json] = []
        try:
            for index, operation in enumerate(operations):
                is_late = is_timed and time.monotonic() - self._since > self._target.hurry_seconds
                # A topic is deleted in both places, or in neither.
                if index and operations[index - 1].name == "DELETE_TOPIC_IN_BROKER":
                    is_late = False
                # The later ones count on this subscription.
                if is_late and operation.name == "SyncLiteSubscription":
                    break
                if operation.name == SKIPPED or is_late and operation.name != PAUSE:
                    operations[index] = Operation(SKIPPED)
                    answers.append(None)
                    continue
                answer = self._perform(operation)
                if is_timed and time.monotonic() - self._since > _PHASE_SECONDS:
                    break
                answers.append(answer)
            return replace(self._sequence, operations=tuple(operations)), answers
        finally:
            self._connections.close()
            for client in self._grpc_clients.values():
                client.close()

    def _perform(self, operation: Operation) -> Json:
        if operation.name == PAUSE:
            return self._pause(operation)
        about = self._memory.recall(operation) if operation.about else None
        if operation.about and not about:
            return None
        if not _READS.match(operation.name) and not operation.name.startswith(("UPDATE_", "Tele")):
            self._since = min(self._since, time.monotonic())
        variables = self._variables() | (about.variables if about else {})
        fields, body = _fill(operation.fields, variables), _fill(operation.body, variables)
        operation = replace(operation, user=_fill(operation.user, variables))
        answer = self._call(operation, fields, body)
        if not _READS.match(operation.name):
            self._target.settle()
        # The proxy makes these dead letters, and their topics, after it has answered.
        if "no match message" in answer.get("status", {}).get("message", ""):
            for _ in range(_SETTLES_FOR_DEAD_LETTERS):
                self._target.settle()
        request = canonical(fields)
        if _STARTS_ANYWHERE.search(request):
            _order_by_queue(answer)
        answer.get("messages", []).sort(key=_lite_topic)
        if UNANSWERED not in operation.notes:
            self._memory.learn(operation.name, fields, answer, variables)
        if _IS_HELD.search(request):
            _hide_serial(answer)
        shaped = self._shaper.shape(answer, path=operation.name)
        return shaped | {"about": sorted(about.notes)} if about and about.notes else shaped

    def _take_notices(self) -> list[Json]:
        commands = (
            {"code": name, "client": number} | command[name]
            for number, client in self._grpc_clients.items()
            for command in client.take_commands()
            for name in command.keys() - {"status"}
        )
        return [*self._connections.take_notices(), *commands]

    def _pause_answering(self) -> list[Json]:
        """Returns the notices, each check with the reply to its answer."""
        notices = []
        for _ in range(round(PAUSE_SECONDS / _ANSWERS_WITHIN_SECONDS)):
            self._target.pause(_ANSWERS_WITHIN_SECONDS)
            # RocketMQ sends the checks of one scan from several threads.
            for notice in sorted(self._take_notices(), key=checks.rank):
                if answer := checks.answer(notice):
                    notice["reply"] = code_of(self._call(answer, answer.fields, None))
                    self._target.settle()
                notices.append(checks.without_serials(notice))
        return notices

    def _pause(self, operation: Operation) -> Json:
        if ANSWERING in operation.notes:
            received = self._pause_answering()
        else:
            self._target.pause(PAUSE_SECONDS)
            received = self._take_notices()
        self._memory.pause()
        self._since = math.inf
        notices: dict[str, dict[str, Json]] = {}
        for notice in self._shaper.shape(received):
            kind = f"{notice.pop('code')} to client {notice.pop('client')}"
            notices.setdefault(kind, {})[canonical(notice)] = notice
        told: Json = {kind: list(distinct.values()) for kind, distinct in notices.items()}
        for number, reply in self._connections.held_replies(self._target.broker).items():
            # These depend on how much of a batch had arrived when the poll woke.
            header = reply["extFields"]
            header |= dict.fromkeys(header.keys() & {"maxOffset", "restNum"}, "<count>")
            told[f"{LONG_POLL} {number}"] = self._shaper.shape(reply)
        for number, client in self._grpc_clients.items():
            if reply := client.take_held_reply():
                told[f"{LONG_POLL} {number}"] = self._shaper.shape(reply)
        return told

    def _variables(self) -> dict[str, Json]:
        now = int(time.time() * 1000)
        times = {"now": now, "soon": now + SHORT_MS, "later": now + LONG_MS}
        times["next_week"] = now + 7 * 24 * LONG_MS
        instants = {
            f"{name}_utc": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(millis / 1000))
            + f".{millis % 1000:03}Z"
            for name, millis in times.items()
        }
        return {"run": self._run, "port": self._target.grpc.split(":")[1], **times, **instants}

    def _call(self, operation: Operation, fields: Json, body: Json) -> Json:
        if operation.is_grpc:
            return self._call_proxy(operation, fields)
        header = {
            name: encode_properties(value) if isinstance(value, dict) else value
            for name, value in fields.items()
        }
        if isinstance(body, list):
            content = encode_batch(body)
        else:
            content = (json.dumps(body) if isinstance(body, dict) else body or "").encode()
        if operation.user:
            header = signing.sign_header(operation.user, header, content)
        address = self._target.namesrv if operation.name in OF_NAME_SERVER else self._target.broker
        code = CODES[operation.name]
        if HELD in operation.notes:
            self._connections.hold(address, code, header)
            return {}
        return self._connections.call(address, operation.client, code, header, content)

    def _call_proxy(self, operation: Operation, fields: Json) -> Json:
        if operation.client not in self._grpc_clients:
            client_id = f"{self._run}sdk{operation.client}"
            self._grpc_clients[operation.client] = ProxyClient(self._target.grpc, client_id)
        for message in fields.get("messages", []):
            message["body"] = base64.b64encode(message["body"].encode()).decode()
        credentials = signing.sign_call(operation.user) if operation.user else []
        client = self._grpc_clients[operation.client]
        if HELD in operation.notes:
            client.hold(operation.name, fields, credentials)
            return {}
        return client.call(operation.name, fields, credentials)


def _fill(value: Json, variables: dict[str, Json]) -> Json:
    """`#$name` stands for a number in a JSON body."""
    if isinstance(value, dict):
        return {name: _fill(part, variables) for name, part in value.items()}
    if isinstance(value, list):
        return [_fill(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    text = Template(value).safe_substitute(variables)
    return int(text[1:]) if _NUMBER.fullmatch(value) else text


def _order_by_queue(answer: Json) -> None:
    """A pop starts at a random queue."""
    answer.get("messages", []).sort(
        key=lambda message: message.get(
            "queueId", message.get("system_properties", {}).get("queue_id", 0)
        )
    )
    header = answer.get("extFields", {})
    for name in ("startOffsetInfo", "msgOffsetInfo", "orderCountInfo"):
        if name in header:
            header[name] = ";".join(sorted(header[name].split(";")))


def _lite_topic(message: Json) -> str:
    """RocketMQ reads a client's lite topics in the order of its events, which its timers change."""
    return str(message.get("system_properties", {}).get("lite_topic", ""))


def _hide_serial(answer: Json) -> None:
    """A held message's offset counts the held messages of all sequences."""
    if "queueOffset" in answer.get("extFields", {}):
        answer["extFields"]["queueOffset"] = "<serial>"
    for entry in answer.get("entries", []):
        entry["offset"] = "<serial>"
