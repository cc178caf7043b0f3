"""Times a first message from its send to a push consumer that is already waiting."""

import time

from fixture import CLIENT, listen, message, new_topic, producer
from scenario import SETTLE_SECONDS, report, run_measures


def waiting_consumer() -> None:
    topic = new_topic()
    client, inbox = producer(topic), listen(topic)
    time.sleep(SETTLE_SECONDS)
    start = time.monotonic()
    client.send(message(topic, "first"))
    report(CLIENT, "waiting consumer", start, inbox)


if __name__ == "__main__":
    run_measures(waiting_consumer)
