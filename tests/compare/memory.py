"""The results of a sequence that its later operations can be about."""

import base64
from collections import defaultdict
from dataclasses import dataclass, field

from operation import Json, Operation

# These use a handle, a half message or a timer up.
_SETTLING = ("ACK", "BATCH_ACK", "CHANGE", "END_", "RECALL", "Ack", "Change", "Forward", "End")


@dataclass
class Result:
    variables: dict[str, Json]
    notes: set[str] = field(default_factory=set)
    """`used` once it was settled, and `old` after a pause."""


class Memory:
    def __init__(self) -> None:
        self._results: dict[str, list[Result]] = defaultdict(list)

    def recall(self, operation: Operation) -> Result | None:
        """A fresh result, unless the operation asks for any."""
        results = self._results[operation.about]
        if "any" not in operation.notes:
            results = [result for result in results if not result.notes]
        if not results:
            return None
        result = results[-1 - operation.pick % len(results)]
        before = Result(result.variables, set(result.notes))
        if operation.name.startswith(_SETTLING):
            result.notes.add("used")
        return before

    def pause(self) -> None:
        for kind in ("popped", "received", "timer", "scheduled"):
            for result in self._results[kind]:
                result.notes.add("old")

    def learn(self, name: str, request: Json, answer: Json, about: Json) -> None:
        if answer.get("code") == 0:
            self._learn_remoting(name, request, answer, about)
        elif answer.get("status", {}).get("code") == "OK":
            self._learn_grpc(name, request, answer, about)

    def _add(self, kind: str, **variables: Json) -> None:
        self._results[kind].append(Result(variables))

    def _learn_remoting(self, name: str, request: Json, answer: Json, about: Json) -> None:
        header = answer["extFields"]
        # That of a reply that was not stored is "0".
        if name.startswith("SEND_") and len(header.get("msgId", "")) >= 32:
            properties = request.get("properties", request.get("i"))
            properties = properties if isinstance(properties, dict) else {}
            kind = "timer" if "recallHandle" in header else "sent"
            kind = (
                "half" if "TRAN_MSG" in properties else "delayed" if "DELAY" in properties else kind
            )
            self._add(
                kind,
                topic=request.get("topic", request.get("b")),
                msgId=header["msgId"][:32],
                position=int(header["msgId"][16:32], 16),
                offset=header["queueOffset"],
                next=int(header["queueOffset"]) + 1,
                queue=header["queueId"],
                id=properties.get("UNIQ_KEY", ""),
                due=properties.get("TIMER_DELIVER_MS", ""),
                handle=header.get("recallHandle", ""),
            )
        elif name == "CHANGE_MESSAGE_INVISIBLETIME" and header.get("popTime", "0") != "0":
            self._add_popped(header, about["group"], about["origin"], about["handle"].split()[4:])
        for message in answer.get("messages", []):
            if "PULL" in name:
                self._add("pulled", group=request["consumerGroup"], **_place(message))
            elif name == "POP_MESSAGE":
                self._learn_popped(request, header, message)

    def _learn_popped(self, request: Json, header: Json, message: Json) -> None:
        """Makes the handle as the Java client does: its own, unless the record has one."""
        properties = message["properties"]
        if request["topic"].startswith("%LMQ%") and message["reconsumeTimes"] == 0:
            queues = properties["INNER_MULTI_DISPATCH"].split(",")
            offsets = properties["INNER_MULTI_QUEUE_OFFSET"].split(",")
            offset = offsets[queues.index(request["topic"])]
            message = message | {"queueId": 0, "queueOffset": offset}
        queue = f"{int(message['topic'].startswith('%RETRY%'))} {message['queueId']} "
        starts = [part for part in header["startOffsetInfo"].split(";") if part.startswith(queue)]
        start = starts[0].split()[2] if starts else message["queueOffset"]
        place = [queue[0], "broker-a", str(message["queueId"]), str(message["queueOffset"])]
        given = properties.get("POP_CK", "").split()
        start, place = (given[0], given[4:]) if given else (start, place)
        self._add_popped(header, request["consumerGroup"], request["topic"], place, start)

    def _add_popped(
        self, header: Json, group: str, topic: str, place: list[str], start: Json = None
    ) -> None:
        retry, _, queue, offset = place
        start = offset if start is None else start
        # A dead letter in a light queue has an offset of another queue.
        bit = 1 << max(0, int(offset) - int(start))
        is_copy = retry == "1" and not topic.startswith("%RETRY%")
        times = [header["popTime"], header["invisibleTime"], header["reviveQid"]]
        self._add(
            "popped",
            group=group,
            origin=topic,
            topic=f"%RETRY%{group}_{topic}" if is_copy else topic,
            retry=retry,
            queue=queue,
            offset=offset,
            start=start,
            bits=base64.b64encode(bit.to_bytes(8, "little")).decode(),
            handle=" ".join([str(start), *times, *place]),
            **dict(zip(("popTime", "invisibleTime", "reviveQid"), times, strict=True)),
        )

    def _learn_grpc(self, name: str, request: Json, answer: Json, about: Json) -> None:
        if name == "SendMessage":
            message, entry = request["messages"][0], answer["entries"][0]
            is_half = message["system_properties"].get("message_type") == "TRANSACTION"
            if is_half or "recall_handle" in entry:
                self._add(
                    "transaction" if is_half else "scheduled",
                    topic=message["topic"]["name"],
                    id=entry.get("transaction_id", ""),
                    handle=entry.get("recall_handle", ""),
                )
        elif name == "ChangeInvisibleDuration":
            self._add("received", **about | {"handle": answer["receipt_handle"]})
        for message in answer.get("messages", []):
            self._add(
                "received",
                group=request["group"]["name"],
                topic=request["message_queue"]["topic"]["name"],
                id=message["system_properties"]["message_id"],
                handle=message["system_properties"]["receipt_handle"],
                lite_topic=message["system_properties"].get("lite_topic", ""),
            )


def _place(message: Json) -> dict[str, Json]:
    return {"topic": message["topic"], "position": message["position"]}
