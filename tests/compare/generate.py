"""Turns a seed into a sequence. Each seed weighs the families of operations in its own way, so that
some sequences go deep into one and others mix many."""

import json
from collections import abc
from dataclasses import replace

import grpc_operations as grpc
import remoting_operations as remoting
from cast import BORN, Cast, named
from catalog import CODES, HEADERS, NEVER_SENT
from operation import LONG_MS, PAUSE, Json, Operation, Sequence
from remoting_operations import Maker

_PHASES = 3
_PHASE_LENGTH = 55
# Every so many seeds, one has the cluster to itself.
_ALONE_EVERY = 25

_words = str.split
_PROGRESS = _words("""
    QUERY_CONSUMER_OFFSET UPDATE_CONSUMER_OFFSET GET_CONSUME_STATS GET_TOPIC_STATS_INFO
    GET_MAX_OFFSET INVOKE_BROKER_TO_RESET_OFFSET
""")
_OF_WHOLE_CLUSTER = _words("""
    GET_ALL_TOPIC_CONFIG GET_ALL_SUBSCRIPTIONGROUP_CONFIG GET_BROKER_CONFIG
    GET_ALL_CONSUMER_OFFSET GET_ALL_MESSAGE_REQUEST_MODE GET_ALL_PRODUCER_INFO GET_TOPICS_BY_CLUSTER
    GET_ALL_TOPIC_LIST_FROM_NAMESERVER GET_BROKER_CONSUME_STATS GET_BROKER_RUNTIME_INFO
    GET_SYSTEM_TOPIC_LIST_FROM_BROKER GET_SYSTEM_TOPIC_LIST_FROM_NS GET_UNIT_TOPIC_LIST
    GET_HAS_UNIT_SUB_TOPIC_LIST GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST GET_NAMESRV_CONFIG
    WIPE_WRITE_PERM_OF_BROKER ADD_WRITE_PERM_OF_BROKER CLEAN_UNUSED_TOPIC CLEAN_EXPIRED_CONSUMEQUEUE
    DELETE_EXPIRED_COMMITLOG GET_TIMER_METRICS CHECK_ROCKSDB_CQ_WRITE_PROGRESS
""")
_OF_MEMBERS = _words("""
    GET_CONSUMER_LIST_BY_GROUP GET_CONSUMER_CONNECTION_LIST GET_CONSUME_STATS
    QUERY_TOPIC_CONSUME_BY_WHO QUERY_SUBSCRIPTION_BY_CONSUMER QUERY_CONSUME_QUEUE
    INVOKE_BROKER_TO_GET_CONSUMER_STATUS
""")
# A header of likely values does not make a request of these.
_NEEDS_MORE = _words("""
    SEND_ ACK_ BATCH_ACK CHANGE_ POP_MESSAGE PULL_ LITE_PULL CONSUMER_SEND END_ RECALL
    HEART_BEAT LOCK_ UNLOCK_ UPDATE_AND_CREATE VIEW_MESSAGE QUERY_MESSAGE QUERY_ASSIGNMENT
    SET_MESSAGE CHECK_CLIENT CONSUME_MESSAGE UNREGISTER_CLIENT UPDATE_BROKER DELETE_TOPIC_IN_BROKER
    AUTH_
""")
_OTHERS = [
    name
    for name in CODES
    if name not in {*NEVER_SENT, *_OF_WHOLE_CLUSTER} and not name.startswith(tuple(_NEEDS_MORE))
]
_WITH_HEADER = [name for name in _OTHERS if HEADERS[name] and not 900 < CODES[name] < 3000]


def _likely(cast: Cast, request: str, field: str, kind: str) -> Json:
    """A value for a header field, by its name and its Java type. `None` leaves the field out."""
    lower = field.lower()
    is_of_broker = request in ("REGISTER_BROKER", "UNREGISTER_BROKER", "QUERY_DATA_VERSION")
    if lower == "topic":
        return cast.topic() if request.startswith(("DELETE", "REGISTER")) else cast.readable_topic()
    if lower.endswith(("group", "groupname")):
        return named("producers") if lower == "producergroup" else cast.group()
    if lower.endswith("addr") and lower != "clientaddr":
        return "127.0.0.1:1"
    choices: dict[str, tuple[Json, ...]] = {
        "brokername": (named("broker") if is_of_broker else "broker-a",),
        "cluster": ("DefaultCluster",),
        "clustername": (named("cluster") if is_of_broker else "DefaultCluster",),
        "clientid": (named("client0"),),
        "namespace": (named("space"),),
        "key": ("a", "b"),
        "value": ("1", "值"),
        "queueid": (-1, -1, 0) if "RESET" in request else (*[0] * 20, 1, 1, -1),
        "timestamp": (BORN, "$later", -1),
        "offset": (None, None, 0, 1, 50),
        "boundarytype": (None, "LOWER", "UPPER"),
        "statsname": ("TOPIC_PUT_NUMS",),
        "statskey": (named("absent"),),
        "borntime": ("$now",),
        "count": (1, 32),
        "heartbeattimeoutmillis": (LONG_MS,),
    }
    if lower in choices:
        return cast.choice(choices[lower])
    if kind == "boolean":
        return cast.one("true", "false")
    is_paging = lower.endswith(("seq", "num"))
    return (
        None if kind == "string" or is_paging else 0 if lower == "polltime" else cast.randrange(3)
    )


def from_catalog(*names: str) -> Maker:
    def make(cast: Cast) -> Operation:
        name = cast.choice(names)
        values = {key: _likely(cast, name, key, kind) for key, kind in HEADERS[name].items()}
        return Operation(name, {key: value for key, value in values.items() if value is not None})

    return make


_FAMILIES: dict[str, abc.Sequence[Maker]] = {
    "send": [remoting.send] * 5 + [remoting.send_batch, remoting.send_tried],
    "pull": [remoting.pull] * 3 + [remoting.send_back],
    "pop": [remoting.pop] * 4 + [remoting.ack] * 2 + [remoting.change_invisibility],
    "receive": [grpc.receive] * 5 + [grpc.ack] * 2 + [grpc.change_invisibility, grpc.give_up],
    "produce": [grpc.send] * 5 + [grpc.end_transaction, grpc.recall, grpc.session],
    "delay": [remoting.send_delayed] * 4 + [remoting.recall, remoting.cancel_timer],
    "transact": [remoting.send_half, remoting.end_transaction],
    "join": [remoting.heartbeat] * 4
    + [remoting.unregister, remoting.lock, remoting.assign, remoting.assign]
    + [remoting.check_filter, remoting.send_reply, remoting.consume_directly],
    "progress": [from_catalog(*_PROGRESS)],
    "look up": [remoting.query, remoting.view],
    "administer": [remoting.update_topic, remoting.update_group] * 5 + [remoting.delete_topic],
    "guard": [remoting.manage_user],
    "catalog": [from_catalog(*_WITH_HEADER)] * 5 + [from_catalog(*_OTHERS)],
}
_ALONE: list[Maker] = [
    *[from_catalog(*_OF_WHOLE_CLUSTER), from_catalog(*_OF_WHOLE_CLUSTER[:2])] * 4,
    *_FAMILIES["administer"],
    *[remoting.update_settings] * 2,
    *[remoting.look_at_held] * 2,
    remoting.send_delayed,
    remoting.send_half,
    remoting.send,
    remoting.pull,
    remoting.pop,
    remoting.heartbeat,
    remoting.assign,
    *[from_catalog("WIPE_WRITE_PERM_OF_BROKER", "ADD_WRITE_PERM_OF_BROKER"), grpc.route] * 2,
    lambda _: Operation("GET_ROUTEINFO_BY_TOPIC", {"topic": "TBW102"}),
]


def _note(operation: Operation, note: str) -> Operation:
    return replace(operation, notes=(*operation.notes, note))


def _loosen(value: Json) -> Json:
    """The same value as a loosely typed language may write it."""
    if isinstance(value, dict):
        return {key: 42 if key == "clientID" else _loosen(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_loosen(item) for item in value] or {}
    return json.dumps(value) if isinstance(value, int) else value


def _spoil(cast: Cast, operation: Operation) -> Operation:
    """Gives one field an illegal value, or a body legal ones of other JSON types."""
    is_body = isinstance(operation.body, dict)
    values = dict(operation.body if is_body else operation.fields)
    if operation.is_grpc or not values:
        return operation
    if is_body and cast.chance(70):
        return _note(replace(operation, body=_loosen(values)), "loose")
    # A half message without its properties is a state that no client can bring about.
    key = cast.choice(sorted(values.keys() - {"i", "properties"}))
    # These keep a sequence from the users and the KV config of the others.
    if key in ("filter", "subjectFilter", "namespace"):
        return operation
    value = values.pop(key)
    if isinstance(value, str) and named("") in value:
        values |= cast.one({}, {key: ""}, {key: value + " !"}, {key: value + "x" * 250})
    else:
        values |= cast.one({}, {key: ""}, {key: "x"}, {key: "1.5"})
    spoilt = replace(operation, body=values) if is_body else replace(operation, fields=values)
    return _note(spoilt, f"{'malformed' if key in values else 'missing'} {key}")


def draw(cast: Cast, makers: abc.Sequence[Maker]) -> list[Operation]:
    operation = cast.choice(makers)(cast)
    if not cast.is_rough and (operation.name.startswith("DELETE_") or "any" in operation.notes):
        return []
    if operation.name.startswith("DELETE_TOPIC") and "TBW102" not in str(operation):
        # Admin tools delete a topic in both places.
        fields = {"topic": operation.fields["topic"]}
        return [Operation(f"DELETE_TOPIC_IN_{it}", fields) for it in ("BROKER", "NAMESRV")]
    odds = 8 if operation.name == "HEART_BEAT" else 0.7
    return [_spoil(cast, operation) if cast.chance(odds) else operation]


def generate(seed: int, holds_receives: bool = False) -> Sequence:
    """`holds_receives` needs a proxy that lets a long poll outlast the pauses."""
    cast = Cast(seed)
    operations = [remoting.create_topic(topic) for topic in cast.topics]
    operations += [remoting.create_group(cast, group) for group in cast.groups]
    if seed % _ALONE_EVERY == 0:
        cast.may_wait = False
        operations += [it for _ in range(_PHASE_LENGTH) for it in draw(cast, _ALONE)]
        return Sequence(seed, tuple(operations), alone=True)

    weights = {family: cast.one(0, 0, 1, 1, 3) for family in _FAMILIES}
    reading = {"pulls": "pull", "pops": "pop", "ordered": "pop"}.get(cast.groups[0], "receive")
    weights |= {"send": cast.one(2, 4), reading: cast.one(4, 8)}
    weights["guard"] = cast.one(0, 0, 0, 0, 0, 2)
    if reading != "receive" and cast.chance(70):
        weights |= {"receive": 0, "produce": 0}
    cast.has_sdk = bool(weights["receive"] or weights["produce"])
    if cast.has_sdk:
        # Behind a proxy of its own, the broker does not know of gRPC clients as members.
        weights["join"] = 0
        operations += [grpc.start_producer(cast), *(grpc.start_consumer(cast, n) for n in (0, 1))]
    operations += [remoting.send(cast) for _ in range(cast.randrange(4))]
    long_poll = grpc.long_poll if holds_receives and cast.has_sdk else remoting.long_poll
    for phase in range(_PHASES):
        # A popped message with a delay level comes back after two SHORT deadlines.
        operations += [Operation(PAUSE)] * (1 + cast.delays_by_level) if phase else []
        families = cast.choices(list(weights), list(weights.values()), k=_PHASE_LENGTH)
        steps = [draw(cast, _FAMILIES[family]) for family in families]
        for _ in range(cast.one(0, 0, 1, 2) if phase < _PHASES - 1 else 0):
            steps.insert(cast.randrange(len(steps)), long_poll(cast))
        operations += [operation for step in steps for operation in step]
    if cast.has_sdk:
        operations = [
            _note(it, "beside SDKs") if it.name in _OF_MEMBERS else it for it in operations
        ]
    return Sequence(seed, tuple(operations), alone=False)
