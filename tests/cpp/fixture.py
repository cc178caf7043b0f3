"""Short ways to drive the C++ client."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from rocketmq.client import Message, Producer, PullConsumer, PushConsumer, RecvMessage

import admin
from scenario import Inbox, unique

CLIENT = "C++ (wheel 0.4.4)"
NAME_SERVER = os.environ["NAMESRV_ADDR"]
SEND_TIMEOUT_MS = 20_000
CONSUME_SUCCESS = 0
RECONSUME_LATER = 1

# The wrapper shuts a client down as soon as nothing refers to it.
_running: list[object] = []


class Delivery(NamedTuple):
    """A copy of a message, whose native memory is freed when the listener returns."""

    topic: str
    id: str
    body: str
    tag: str
    keys: str
    city: str
    reconsume_times: int
    store_size: int


def _copy(message: RecvMessage) -> Delivery:
    return Delivery(
        message.topic,
        message.id,
        message.body.decode(),
        message.tags.decode(),
        message.keys.decode(),
        message.get_property("city").decode(),
        message.reconsume_times,
        message.store_size,
    )


def _start(client: Any) -> None:
    client.set_namesrv_addr(NAME_SERVER)
    client.start()
    _running.append(client)


def new_topic(queues: int = 1, brokers: int = 1) -> str:
    name = unique("cpp-topic")
    admin.create_topic(name, queues=queues, broker_count=brokers)
    return name


def producer() -> Producer:
    client = Producer(unique("cpp-producer"), timeout=SEND_TIMEOUT_MS)
    _start(client)
    return client


def message(topic: str, body: str, tag: str = "") -> Message:
    made = Message(topic)
    made.set_body(body)
    if tag:
        made.set_tags(tag)
    return made


def publish(topic: str, *bodies: str) -> None:
    client = producer()
    for body in bodies:
        client.send_sync(message(topic, body))


def listen(
    topic: str,
    expression: str = "*",
    group: str = "",
    fails: Callable[[Delivery], bool] = lambda _: False,
    **options: object,
) -> Inbox[Delivery]:
    """Starts a push consumer that fails the deliveries which `fails` picks."""
    inbox: Inbox[Delivery] = Inbox()

    def on_message(_consumer: object, handle: object) -> int:
        delivery = _copy(RecvMessage(handle))
        inbox.put(delivery)
        return RECONSUME_LATER if fails(delivery) else CONSUME_SUCCESS

    client = PushConsumer(group or unique("cpp-group"), **options)
    client.set_instance_name(unique("cpp"))
    # The wrapper's own listener fails a message by raising through ctypes, which hands the C++
    # client an undefined result. So replace it with one that returns the result.
    client.subscribe(topic, None, expression)
    client._register_callback(on_message)
    _start(client)
    return inbox


def pull(topic: str, expression: str = "*") -> list[Delivery]:
    """All that a topic holds now."""
    client = PullConsumer(unique("cpp-group"))
    # The wrapper keeps the offsets of all its pull consumers in one table.
    client.offset_table = {}
    _start(client)
    return [_copy(received) for received in client.pull(topic, expression)]


def bodies(deliveries: list[Delivery]) -> list[str]:
    return [delivery.body for delivery in deliveries]
