"""Scenarios for the C++ client. Its wrapper has no transactions, SQL92 or request-reply.

The client cannot be told to start from the first offset, and skips a message that reaches an
empty queue while it starts. So most scenarios send first.
"""

import re
import time

from rocketmq.client import SendStatus
from rocketmq.ffi import MessageModel

import admin
import member
from fixture import CLIENT, bodies, listen, message, new_topic, producer, publish, pull
from scenario import Inbox, eventually, expect, refusal, run, scenario, unique

NUMBERS = [str(number) for number in range(16)]


@scenario("send")
def a_message_arrives_with_its_id_tag_keys_and_properties() -> None:
    topic = new_topic()
    sent = message(topic, "héllo 世界", tag="标签")
    sent.set_keys("k1 k2")
    sent.set_property("city", "杭州")
    result = producer().send_sync(sent)
    expect((result.status, result.offset), (SendStatus.OK, 0))
    expect(listen(topic).next()[:6], (topic, result.msg_id, "héllo 世界", "标签", "k1 k2", "杭州"))


@scenario("send")
def asynchronous_and_oneway_sends_arrive() -> None:
    topic, client, outcomes = new_topic(), producer(), Inbox[object]()
    pending = message(topic, "async")
    client.send_async(pending, lambda result: outcomes.put(result.status), outcomes.put)
    expect(outcomes.next(), SendStatus.OK)
    client.send_oneway(message(topic, "oneway"))
    expect(sorted(bodies(listen(topic).take(2))), ["async", "oneway"])


@scenario("send")
def a_first_send_creates_the_topic() -> None:
    topic = unique("cpp-new")
    publish(topic, "first")
    admin.await_topic(topic)
    expect(listen(topic).next().body, "first")


@scenario("batch")
def a_batch_is_stored_as_one_message() -> None:
    # This client marks a batch with "1", which RocketMQ reads as false.
    topic = new_topic()
    result = producer().send_batch([message(topic, "a", "A"), message(topic, "b", "B")])
    expect(result.status, SendStatus.OK)
    expect(producer().send_sync(message(topic, "next")).offset, 1)


@scenario("compression")
def a_large_body_is_stored_compressed_and_arrives_whole() -> None:
    topic, body = new_topic(), "0123456789" * 10_000
    publish(topic, body)
    got = listen(topic).next()
    expect((got.body, got.store_size < len(body)), (body, True))


@scenario("validation")
def a_send_to_a_system_topic_is_refused() -> None:
    error = refusal(lambda: publish("SCHEDULE_TOPIC_XXXX", "body"))
    expect(error.split(":")[0], "ProducerSendSyncFailed")


@scenario("delay")
def a_delay_level_holds_a_message_back() -> None:
    topic = new_topic()
    publish(topic, "now")
    inbox, later, start = listen(topic), message(topic, "later"), time.monotonic()
    later.set_delay_time_level(3)
    producer().send_sync(later)
    expect(sorted(bodies(inbox.take(2))), ["later", "now"])
    expect(time.monotonic() - start > 2.9, True)


@scenario("push")
def a_waiting_consumer_gets_a_new_message() -> None:
    topic = new_topic()
    publish(topic, "early")
    inbox = listen(topic)
    expect(inbox.next().body, "early")
    publish(topic, "new")
    expect(inbox.next().body, "new")


@scenario("push")
def a_consumer_reads_the_queues_of_both_brokers() -> None:
    topic = new_topic(queues=2, brokers=2)
    publish(topic, *NUMBERS)
    expect(sorted(bodies(listen(topic).take(16))), sorted(NUMBERS))


@scenario("push", minimq_only="on RocketMQ it waits for its route poll, or skips them")
def a_consumer_started_before_its_topic_exists_gets_the_first_messages() -> None:
    topic = unique("cpp-new")
    inbox = listen(topic)
    publish(topic, *NUMBERS)
    expect(sorted(bodies(inbox.take(16))), sorted(NUMBERS))


@scenario("push")
def a_member_takes_back_the_queue_of_a_newcomer_that_dies() -> None:
    topic, client, newcomer_got = new_topic(queues=2), producer(), member.Deliveries()

    def send_to_both_queues(body: str) -> None:
        for queue in (0, 1):
            client.send_orderly(message(topic, f"{body} {queue}"), queue)

    def newcomer_receives() -> bool:
        send_to_both_queues("probe")
        return not newcomer_got.is_empty()

    def each_queue_has_one_reader() -> bool:
        queue_in_use = rf'"{topic}"\s*}}:{{[^}}]*"droped" : false'
        return len(re.findall(queue_in_use, admin.running_info(topic))) == 2

    send_to_both_queues("first")
    inbox = listen(topic, group=topic)
    inbox.take(2)
    newcomer = member.start(topic, newcomer_got)
    eventually(newcomer_receives)
    # A member that hears of the death while it still handles the arrival can hang for good.
    eventually(each_queue_has_one_reader)
    newcomer.kill()
    newcomer.wait()
    send_to_both_queues("last")
    missing = {"last 0", "last 1"}
    while missing:
        missing.discard(inbox.next().body)


@scenario("broadcast")
def every_member_gets_the_same_message() -> None:
    topic, group, client = new_topic(), unique("cpp-group"), producer()
    inboxes = [listen(topic, group=group, message_model=MessageModel.BROADCASTING) for _ in "ab"]

    def both_receive() -> bool:
        client.send_sync(message(topic, "probe"))
        return not any(inbox.is_empty() for inbox in inboxes)

    # Each starts at the end of the queue, at a moment of its own.
    eventually(both_receive)
    client.send_sync(message(topic, "news"))
    for inbox in inboxes:
        while inbox.next().body != "news":
            pass


@scenario("pull")
def a_pull_reads_a_topic_from_its_start() -> None:
    topic = new_topic()
    publish(topic, *NUMBERS)
    eventually(lambda: len(pull(topic)) == 16)
    expect(bodies(pull(topic)), NUMBERS)


@scenario("tag-filter")
def only_the_subscribed_tags_arrive() -> None:
    topic, client = new_topic(), producer()
    for tag in "ABC":
        client.send_sync(message(topic, tag, tag))
    expect(bodies(listen(topic, "A || C", orderly=True).take(2)), ["A", "C"])


@scenario("order")
def messages_with_one_key_arrive_in_order() -> None:
    topic, client = new_topic(queues=2, brokers=2), producer()
    for body in NUMBERS:
        client.send_orderly(message(topic, body), 3)
    expect(bodies(listen(topic, orderly=True).take(16)), NUMBERS)


@scenario("retry")
def a_failed_message_comes_again() -> None:
    topic = new_topic()
    sent = producer().send_sync(message(topic, "flaky", "T"))
    again = listen(topic, fails=lambda got: got.reconsume_times == 0).take(2)[1]
    expect((*again[:4], again.reconsume_times), (topic, sent.msg_id, "flaky", "T", 1))


@scenario("dead-letter", minimq_only="RocketMQ throws, as this client names no origin topic")
def a_message_that_keeps_failing_becomes_a_dead_letter() -> None:
    topic, group = new_topic(), unique("cpp-group")
    # This client sends no limit of its own, so the group's applies.
    admin.create_group(group, retries=1)
    publish(topic, "poison")
    inbox = listen(topic, group=group, fails=lambda _: True)
    expect([got.reconsume_times for got in inbox.take(2)], [0, 1])
    admin.await_topic(f"%DLQ%{group}")
    eventually(lambda: bodies(pull(f"%DLQ%{group}")) == ["poison"])
    expect(inbox.is_empty(), True)


@scenario("offsets")
def a_reset_makes_a_running_consumer_read_again() -> None:
    topic, group = new_topic(), unique("cpp-group")
    publish(topic, "again")
    inbox = listen(topic, group=group)
    inbox.next()
    admin.rewind(group, topic)
    expect(inbox.next().body, "again")


@scenario("admin")
def the_broker_relays_a_request_for_running_info() -> None:
    topic, group = new_topic(), unique("cpp-group")
    publish(topic, "hello")
    listen(topic, group=group).next()
    expect(topic in admin.running_info(group), True)


if __name__ == "__main__":
    run(CLIENT)
