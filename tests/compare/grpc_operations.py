"""The calls of the gRPC service."""

from dataclasses import replace

from cast import FILTERS, TYPES, Cast, named, queue_count
from operation import HELD, LONG_MS, UNANSWERED, Json, Operation
from proxy import METHODS
from remoting_operations import about, create_group

_ENDPOINTS = {"scheme": "IPv4", "addresses": [{"host": "127.0.0.1", "port": "$port"}]}
RECEIPT = {"group": {"name": "$group"}, "topic": {"name": "$topic"}}
ENTRY = {"message_id": "$id", "receipt_handle": "$handle"}
PRODUCER = 2
# It never sends its settings.
_STRANGER = 3
# From here on, those with a long poll.
_FIRST_POLLER = 100


def _filter(kind: str, expression: str) -> Json:
    return {"type": kind.removesuffix("92"), "expression": expression}


def _seconds(millis: int) -> str:
    return f"{millis // 1000}s"


def start_producer(cast: Cast) -> Operation:
    topics = [{"name": named(topic)} for topic in cast.topics]
    settings = {"client_type": "PRODUCER", "publishing": {"topics": topics}}
    return Operation("Telemetry", {"settings": settings}, client=PRODUCER)


def start_consumer(cast: Cast, client: int, group: str = "") -> Operation:
    """A client has one group, whose settings the proxy looks up by the client's id."""
    entries = [
        {"topic": {"name": named(topic)}, "expression": _filter("TAG", "*")}
        for topic in cast.topics
    ]
    settings = {
        "client_type": cast.one("SIMPLE_CONSUMER", "PUSH_CONSUMER"),
        "request_timeout": "3s",
        "subscription": {
            "group": {"name": named(group or cast.groups[client])},
            "subscriptions": entries,
        },
    }
    return Operation("Telemetry", {"settings": settings}, client=client)


def _route(topic: Json) -> Operation:
    return Operation("QueryRoute", {"topic": topic, "endpoints": _ENDPOINTS})


def route(cast: Cast) -> Operation:
    return _route({"name": cast.topic()})


def session(cast: Cast) -> Operation:
    client = cast.randrange(2)
    group, topic = {"name": named(cast.groups[client])}, {"name": cast.topic()}
    unserved = [method for method in METHODS if "Offset" in method or "Pull" in method]
    return cast.one(
        start_consumer(cast, client),
        Operation("Heartbeat", {"group": group, "client_type": "SIMPLE_CONSUMER"}, client=client),
        _route(topic),
        Operation("QueryAssignment", {"topic": topic, "group": group, "endpoints": _ENDPOINTS}),
        Operation("SyncLiteSubscription", {"topic": topic, "group": group}),
        Operation("NotifyClientTermination", client=PRODUCER),
        replace(cast.one(receive(cast), Operation("Heartbeat")), client=_STRANGER),
        Operation(cast.choice(unserved)),
        Operation(cast.choice(unserved)),
    )


def message(cast: Cast, topic: str) -> Json:
    declared = TYPES.get(topic.removeprefix(named(""))) or "NORMAL"
    kind = cast.usually(declared, declared, "NORMAL", "FIFO", "DELAY", "TRANSACTION")
    # Any other would go to a queue at random.
    kind = declared if queue_count(topic) > 1 else kind
    system: Json = {
        "message_id": cast.message_id(),
        "message_type": kind,
        "tag": cast.choice(cast.tags),
    }
    system |= {"born_timestamp": "2023-11-14T22:13:20Z", "born_host": "host", "body_encoding": 1}
    system |= cast.one({}, {"keys": ["k1", "k2"]}, {"trace_context": "trace"})
    if kind == "FIFO":
        system["message_group"] = cast.one("g1", "g2", "g3")
    elif kind == "DELAY":
        near = "$later_utc" if cast.delays_by_level else "$soon_utc"
        system["delivery_timestamp"] = cast.one(near, near, "$later_utc", "$next_week_utc")
    elif kind == "PRIORITY":
        system["priority"] = cast.one(0, 1, 2, 9)
    properties = {"n": str(cast.randrange(4))}
    if cast.chance(8):
        system |= cast.one(
            {"tag": cast.one("a|b", " ", "")},
            {"keys": [cast.one("", " ", "a b")]},
            {"message_id": ""},
            {"message_group": cast.one("g" * 64, " ")},
            {"born_host": ""},
        )
    elif cast.chance(6):
        many = {f"p{index}": "v" for index in range(cast.one(8, 128))}
        properties |= cast.one({"TAGS": "x"}, {"a": "\n"}, {"a": ""}, {"a": "v" * 2000}, many)
    body = cast.usually("body", "正文", "正文", "x" * 3000, "")
    content = {"topic": {"name": topic}, "user_properties": properties, "body": body}
    return content | {"system_properties": system}


def send(cast: Cast) -> Operation:
    topic = cast.usually(cast.topic(), cast.topic(), cast.topic(), "TBW102", "a b")
    count = cast.usually(1, 1, 1, 2, 0) if queue_count(topic) == 1 else 1
    messages = [message(cast, topic) for _ in range(count)]
    return Operation("SendMessage", {"messages": messages}, client=PRODUCER)


def end_transaction(cast: Cast) -> Operation:
    fields = {"topic": {"name": "$topic"}, "message_id": "$id", "source": "SOURCE_CLIENT"}
    fields |= {"transaction_id": cast.usually("$id", "", "unknown")}
    fields |= {"resolution": cast.one("COMMIT", "COMMIT", "ROLLBACK")}
    return replace(about(cast, "transaction", "EndTransaction", fields), client=PRODUCER)


def recall(cast: Cast) -> Operation:
    fields = {"topic": {"name": "$topic"}, "recall_handle": cast.usually("$handle", "bm8")}
    return about(cast, "scheduled", "RecallMessage", fields)


def receive(cast: Cast) -> Operation:
    client = cast.usually(0, 1)
    topic = cast.usually(cast.topic(), f"%DLQ%{cast.group()}")
    fields = {
        "group": {"name": named(cast.groups[client])},
        "message_queue": {"topic": {"name": topic}, "id": -1, "broker": {"name": "broker-a"}},
        "filter_expression": _filter(*cast.choice(FILTERS)),
        "batch_size": cast.one(32, 32, 3, 2, 1, 1, 99) if queue_count(topic) == 1 else 32,
        "invisible_duration": _seconds(cast.span(topic)),
        "long_polling_timeout": "0s",
    }
    if cast.chance(12):
        fields |= cast.one(
            {"invisible_duration": cast.one("4s", "50000s")},
            {"attempt_id": "first"},
            {"batch_size": 0},
        )
    if client in cast.renewing_clients:
        fields["auto_renew"] = True
    return Operation("ReceiveMessage", fields, client=client)


def long_poll(cast: Cast) -> list[Operation]:
    """Each has a client and a group of its own, which first takes all that is there."""
    client, topic = _FIRST_POLLER + cast.randrange(10**6), cast.topic()
    if queue_count(topic) > 1:
        return []
    group = f"waits{client}"
    fields = {
        "group": {"name": named(group)},
        "message_queue": {"topic": {"name": topic}, "id": -1, "broker": {"name": "broker-a"}},
        "filter_expression": _filter("TAG", cast.one("*", "*", "A", "B")),
        "invisible_duration": _seconds(LONG_MS),
    }
    at_once = {"batch_size": 32, "long_polling_timeout": "0s"}
    held = {"batch_size": 1, "long_polling_timeout": _seconds(LONG_MS // 2)}
    return [
        create_group(cast, group),
        start_consumer(cast, client, group),
        Operation("ReceiveMessage", fields | at_once, client=client, notes=(UNANSWERED,)),
        Operation("ReceiveMessage", fields | held, client=client, notes=(HELD,)),
    ]


def ack(cast: Cast) -> Operation:
    entries = cast.usually([ENTRY], [ENTRY], [], [ENTRY, {"receipt_handle": "junk"}])
    return about(cast, "received", "AckMessage", RECEIPT | {"entries": entries})


def change_invisibility(cast: Cast) -> Operation:
    span = {"invisible_duration": cast.usually(_seconds(cast.span()), "50000s")}
    return about(cast, "received", "ChangeInvisibleDuration", RECEIPT | ENTRY | span)


def give_up(cast: Cast) -> Operation:
    return about(cast, "received", "ForwardMessageToDeadLetterQueue", RECEIPT | ENTRY)
