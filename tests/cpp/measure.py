"""Times how long the C++ client waits for a first message."""

import time

import member
from fixture import CLIENT, listen, message, new_topic, producer, publish
from scenario import SETTLE_SECONDS, report, run_measures, unique


def _consume_then_send(measure: str, topic: str) -> None:
    client, inbox, start = producer(), listen(topic), time.monotonic()
    client.send_sync(message(topic, "first"))
    report(CLIENT, measure, start, inbox)


def consumer_before_its_topic() -> None:
    _consume_then_send("consumer before its topic", unique("cpp-new"))


def consumer_just_before_the_send() -> None:
    _consume_then_send("consumer just before the send", new_topic())


def consumer_after_the_send() -> None:
    topic = new_topic()
    publish(topic, "first")
    inbox = listen(topic)
    report(CLIENT, "consumer after the send", time.monotonic(), inbox)


def ordered_successor() -> None:
    topic, client, deliveries = new_topic(), producer(), member.Deliveries()
    client.send_sync(message(topic, "first"))
    member.start(topic, deliveries, orderly=True)
    deliveries.next()
    member.start(topic, deliveries, orderly=True)
    time.sleep(SETTLE_SECONDS)
    # Which member ends up with the queue depends on their process ids, so ask.
    client.send_sync(message(topic, "probe"))
    holder, body = deliveries.next()
    while body != "probe":
        holder, body = deliveries.next()
    holder.kill()
    killed = time.monotonic()
    holder.wait()
    client.send_sync(message(topic, "for the standby"))
    report(CLIENT, "ordered successor", killed, deliveries)


if __name__ == "__main__":
    run_measures(
        consumer_before_its_topic,
        consumer_just_before_the_send,
        consumer_after_the_send,
        ordered_successor,
    )
