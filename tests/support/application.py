"""A small application on the C++ client: it sends one message, and waits to receive some.

The cluster is at $NAMESRV_ADDR. Access keys, if any, are in $ACCESS_KEY and $SECRET_KEY.
"""

import argparse
import os
import queue
from typing import Any

from rocketmq.client import Message, Producer, PushConsumer

DEADLINE_SECONDS = 120


def start(client: Any) -> None:
    client.set_namesrv_addr(os.environ["NAMESRV_ADDR"])
    if "ACCESS_KEY" in os.environ:
        client.set_session_credentials(os.environ["ACCESS_KEY"], os.environ["SECRET_KEY"], "")
    client.start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topic")
    parser.add_argument("group")
    parser.add_argument("body", help="what to send")
    parser.add_argument("awaited", nargs="*", help="what to receive")
    arguments = parser.parse_args()

    producer = Producer(f"{arguments.group}-producer", timeout=20_000)
    start(producer)
    message = Message(arguments.topic)
    message.set_body(arguments.body)
    producer.send_sync(message)

    bodies: queue.Queue[str] = queue.Queue()
    consumer = PushConsumer(arguments.group)
    consumer.subscribe(arguments.topic, lambda received: bodies.put(received.body.decode()))
    start(consumer)
    awaited = set(arguments.awaited)
    while awaited:
        awaited.discard(bodies.get(timeout=DEADLINE_SECONDS))
    # The client takes seconds to shut down.
    os._exit(0)


if __name__ == "__main__":
    main()
