"""Sequences of lite topics, which the gRPC SDKs use, and of the light queues beneath them."""

from dataclasses import replace

import grpc_operations as grpc
import remoting_operations as remoting
from cast import Cast, named
from generate import draw
from operation import PAUSE, SHORT_MS, Json, Operation, Sequence

_PHASES = 3
_PHASE_LENGTH = 30
_PARENT = named("chats")
_ENTRY = grpc.ENTRY | {"lite_topic": "$lite_topic"}
_ANSWER = grpc.RECEIPT | _ENTRY


class _Chats:
    """Two lite push consumers: of a group each, or of one that gives a lite topic to one member."""

    def __init__(self, cast: Cast) -> None:
        self.names = cast.one(["ann"], ["ann", "bob"], ["ann", "bob", "a-b_c"])
        self.is_exclusive = cast.chance(35)
        self.groups = [named("agents"), named("agents" if self.is_exclusive else "others")]
        self._subscribed: list[set[str]] = [set(), set()]

    def create_group(self, cast: Cast, name: str) -> Operation:
        attributes = {"+lite.bind.topic": _PARENT}
        if self.is_exclusive:
            attributes["+lite.sub.model"] = "Exclusive"
            attributes |= cast.one({}, {"+lite.sub.reset.offset.exclusive": "true"})
        attributes |= cast.usually({}, {"+lite.sub.reset.offset.unsubscribe": "true"})
        config = {"groupName": name, "consumeMessageOrderly": True, "attributes": attributes}
        return Operation("UPDATE_AND_CREATE_SUBSCRIPTIONGROUP", {}, config)

    def start(self, client: int) -> Operation:
        entry = {"topic": {"name": _PARENT}, "expression": {"type": "TAG", "expression": "*"}}
        subscription = {"group": {"name": self.groups[client]}, "subscriptions": [entry]}
        settings = {"client_type": "LITE_PUSH_CONSUMER", "subscription": subscription}
        return Operation("Telemetry", {"settings": settings}, client=client)

    def _name(self, cast: Cast) -> str:
        return cast.one("a b", "", "a$b", "x" * 65) if cast.chance(3) else cast.choice(self.names)

    def send(self, cast: Cast) -> Operation:
        system = {"message_id": cast.message_id(), "message_type": "LITE", "tag": "A"}
        system |= {"lite_topic": self._name(cast), "born_timestamp": "2023-11-14T22:13:20Z"}
        if cast.chance(4):
            system |= cast.one({"message_group": "g"}, {"delivery_timestamp": "$later_utc"})
        message = {"topic": {"name": _PARENT}, "system_properties": system, "body": "body"}
        return Operation("SendMessage", {"messages": [message]}, client=grpc.PRODUCER)

    def subscribe(self, cast: Cast) -> Operation:
        """As an SDK, it adds what it lacks, removes what it has, and repeats its whole list."""
        client, name = cast.randrange(2), self._name(cast)
        own = self._subscribed[client]
        fields: Json = {"topic": {"name": _PARENT}, "group": {"name": self.groups[client]}}
        if name not in own:
            fields |= {"action": "PARTIAL_ADD", "lite_topic_set": [name]}
            policy = {"policy": cast.one("LAST", "MIN", "MAX")}
            start = cast.one(policy, policy, {"offset": 1}, {"tail_n": 1})
            fields |= cast.one({}, {}, {"offset_option": start})
            own |= {name} & {*self.names}
            self._subscribed[1 - client] -= {name} if self.is_exclusive else set()
        elif cast.chance(30):
            fields |= {"action": "PARTIAL_REMOVE", "lite_topic_set": [name]}
            own.remove(name)
        else:
            fields |= {"action": cast.usually("COMPLETE_ADD", "COMPLETE_REMOVE")}
            fields |= {"lite_topic_set": sorted(own)}
            if fields["action"] == "COMPLETE_REMOVE":
                own.clear()
        return Operation("SyncLiteSubscription", fields, client=client)

    def receive(self, cast: Cast) -> Operation:
        limit = cast.one(32, 2, 1) if len(self.names) == 1 else 32
        return self._receive(cast, cast.usually(0, 1), limit)

    def poll(self, cast: Cast) -> list[Operation]:
        """An SDK always polls, so RocketMQ has nothing left for it from an earlier subscription."""
        return [self._receive(cast, client, 32) for client in (0, 1)]

    def _receive(self, cast: Cast, client: int, limit: int) -> Operation:
        queue = {"topic": {"name": _PARENT}, "id": -1, "broker": {"name": "broker-a"}}
        fields = {"group": {"name": self.groups[client]}, "message_queue": queue}
        fields |= {"filter_expression": {"type": "TAG", "expression": "*"}}
        span = {"invisible_duration": f"{cast.span() // 1000}s"}
        times = {"long_polling_timeout": "0s"} | span
        renewal = {"auto_renew": client in cast.renewing_clients}
        request = fields | times | renewal | {"batch_size": limit}
        return Operation("ReceiveMessage", request, client=client)

    def look(self, cast: Cast) -> Operation:
        fields = {"topic": f"%LMQ%$${_PARENT}$${cast.choice(self.names)}", "queueId": 0}
        if cast.chance(30):
            return Operation("GET_MAX_OFFSET", fields)
        group = {"consumerGroup": cast.choice(self.groups)}
        return Operation("QUERY_CONSUMER_OFFSET", fields | group)


def _ack(cast: Cast) -> Operation:
    return remoting.about(cast, "received", "AckMessage", grpc.RECEIPT | {"entries": [_ENTRY]})


def _hand_back(cast: Cast) -> Operation:
    change = {"invisible_duration": f"{SHORT_MS // 1000}s", "suspend": cast.chance(50)}
    return remoting.about(cast, "received", "ChangeInvisibleDuration", _ANSWER | change)


def _give_up(cast: Cast) -> Operation:
    return remoting.about(cast, "received", "ForwardMessageToDeadLetterQueue", _ANSWER)


def _light_queue(cast: Cast) -> str:
    return "%LMQ%" + named(cast.usually("a", "b"))


def _dispatch(cast: Cast) -> Operation:
    queues = ",".join(sorted({_light_queue(cast), _light_queue(cast)}))
    delay = cast.usually({}, {"DELAY": "1"} if cast.delays_by_level else {"TIMER_DELAY_SEC": "10"})
    return remoting.send_to(cast, cast.topic(), {"INNER_MULTI_DISPATCH": queues} | delay)


def _read_light_queue(cast: Cast) -> Operation:
    progress = ("GET_MAX_OFFSET", "GET_MIN_OFFSET", "QUERY_CONSUMER_OFFSET", "GET_TOPIC_STATS_INFO")
    look = Operation(cast.choice(progress), {"consumerGroup": cast.group()})
    read = cast.one(remoting.pull(cast), remoting.pop(cast), remoting.pop(cast), look)
    return replace(read, fields=read.fields | {"topic": _light_queue(cast), "queueId": 0})


def generate(seed: int) -> Sequence:
    cast = Cast(seed)
    cast.topics, cast.has_sdk = ["plain", "normal"], True
    operations = [remoting.create_topic(topic) for topic in cast.topics]
    makers: list[remoting.Maker] = []
    chats = _Chats(cast)
    if cast.chance(70):
        parent = remoting.create_topic("chats")
        fields = parent.fields | {"attributes": "+message.type=LITE"}
        operations += [replace(parent, fields=fields)]
        operations += [chats.create_group(cast, name) for name in sorted({*chats.groups})]
        operations += [grpc.start_producer(cast), chats.start(0), chats.start(1)]
        makers += [chats.send, chats.receive, _ack] * 4 + [chats.subscribe] * 2
        makers += [chats.look, _hand_back, _give_up]
    else:
        operations += [remoting.create_group(cast, group) for group in cast.groups]
        makers += [_dispatch, _read_light_queue, _read_light_queue] * 3
        makers += [remoting.pull, remoting.ack, remoting.ack, remoting.change_invisibility]
        makers += [remoting.send_back]
    for phase in range(_PHASES):
        operations += [Operation(PAUSE)] * (1 + cast.delays_by_level) if phase else []
        for operation in (it for _ in range(_PHASE_LENGTH) for it in draw(cast, makers)):
            polls = chats.poll(cast) if operation.name == "SyncLiteSubscription" else []
            operations += [*polls, operation, *polls]
    return Sequence(seed, tuple(operations), alone=False)
