"""The code under test. It knows RocketMQ, and nothing of minimq."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rocketmq import (
    ClientConfiguration,
    ConsumeResult,
    Credentials,
    FilterExpression,
    Message,
    MessageListener,
    Producer,
    PushConsumer,
)


def _configuration() -> ClientConfiguration:
    return ClientConfiguration(os.environ["ROCKETMQ_ENDPOINTS"], Credentials(), request_timeout=20)


def place_order(order: str) -> None:
    message = Message()
    message.topic = "orders"
    message.body = order.encode()
    producer = Producer(_configuration(), ["orders"])
    producer.startup()
    try:
        producer.send(message)
    finally:
        producer.shutdown()


class Billing(MessageListener):
    def __init__(self) -> None:
        self.billed: list[str] = []

    def consume(self, message: Message) -> ConsumeResult:
        order = message.body.decode()
        if not order.startswith("order"):
            return ConsumeResult.FAILURE
        self.billed.append(order)
        return ConsumeResult.SUCCESS


@contextmanager
def run_billing() -> Iterator[Billing]:
    billing = Billing()
    consumer = PushConsumer(_configuration(), "billing", billing, {"orders": FilterExpression()})
    consumer.startup()
    try:
        yield billing
    finally:
        consumer.shutdown()
