"""Remoting requests that need more than a header of likely values."""

from collections.abc import Callable
from dataclasses import replace

from cast import BORN, FILTERS, TYPES, Cast, named, queue_count
from operation import HELD, LONG_MS, PASSWORD, UNANSWERED, Json, Operation

# In the order of the letters that the second form of a send names them by.
_SEND_FIELDS = (
    "producerGroup topic defaultTopic defaultTopicQueueNums queueId sysFlag bornTimestamp"
)
_SEND_FIELDS += " flag properties reconsumeTimes unitMode maxReconsumeTimes batch"
_LETTERS = dict(zip(_SEND_FIELDS.split(), "abcdefghijklm", strict=True))
PRODUCERS = named("producers")


def about(cast: Cast, kind: str, name: str, fields: Json, body: Json = None) -> Operation:
    notes = ("any",) if cast.chance(8) else ()
    return Operation(name, fields, body, about=kind, pick=cast.randrange(4), notes=notes)


def _properties(cast: Cast) -> dict[str, str]:
    properties = {"UNIQ_KEY": cast.message_id(), "WAIT": "true", "n": str(cast.randrange(4))}
    if cast.chance(85):
        properties["TAGS"] = cast.choice(cast.tags)
    if cast.chance(50):
        properties["KEYS"] = cast.one("k1", "k2", "k1 k2", "键")
    return properties


def send_to(
    cast: Cast, topic: str, more: Json = None, body: Json = None, **header: Json
) -> Operation:
    fields = {
        "producerGroup": PRODUCERS,
        "topic": topic,
        "defaultTopic": cast.usually("TBW102", "TBW102", named("plain")),
        "defaultTopicQueueNums": 1,
        "queueId": cast.queue(topic),
        "sysFlag": 0,
        "bornTimestamp": BORN,
        "flag": cast.usually(0, 7),
        "properties": _properties(cast) | (more or {}),
        "reconsumeTimes": 0,
        "unitMode": "false",
        "batch": "false",
    } | header
    body = body or cast.usually("body", "正文", "x" * 3000)
    if isinstance(body, str) and cast.chance(50):
        return Operation("SEND_MESSAGE", fields, body, cast.randrange(2))
    name = "SEND_MESSAGE_V2" if isinstance(body, str) else "SEND_BATCH_MESSAGE"
    return Operation(name, {_LETTERS[key]: value for key, value in fields.items()}, body)


def send(cast: Cast) -> Operation:
    extras = ({"__SHARDINGKEY": "g"}, {"_SYS_MSG_PRIORITY_": cast.one("0", "1", "9", "-1")})
    operation = send_to(cast, cast.topic(), cast.usually({}, *extras, {"POP_CK": "stale"}))
    return replace(operation, body="", notes=("missing body",)) if cast.chance(0.3) else operation


def send_tried(cast: Cast) -> Operation:
    topic = cast.one(cast.topic(), f"%RETRY%{cast.group()}")
    limit = cast.one({}, {"maxReconsumeTimes": 1})
    return send_to(cast, topic, reconsumeTimes=cast.one(1, 2, 16, 17), **limit)


def send_batch(cast: Cast) -> Operation:
    count = cast.randint(1, 3)
    batch = [
        {"flag": flag, "body": "item", "properties": _properties(cast)} for flag in range(count)
    ]
    return send_to(cast, cast.topic(), body=batch, batch="true", properties={"WAIT": "true"})


def send_delayed(cast: Cast) -> Operation:
    far = cast.one("$later", "$later", str(BORN), "$next_week", "never")
    delays = [{"TIMER_DELIVER_MS": far}, {"DELAY": cast.one("2", "99", "0")}]
    if cast.may_wait and cast.delays_by_level:
        delays += [{"DELAY": "1"}, {"DELAY": "1", "TIMER_DELAY_MS": "5"}]
    elif cast.may_wait:
        delays += [{"TIMER_DELIVER_MS": "$soon"}] * 3
        delays += [cast.one({"TIMER_DELAY_SEC": "10"}, {"TIMER_DELAY_MS": "10000", "DELAY": "0"})]
    return send_to(cast, cast.topic(), cast.choice(delays))


def cancel_timer(cast: Cast) -> Operation:
    sent = send_to(cast, "$topic", {"TIMER_DELIVER_MS": "$due", "TIMER_DEL_UNIQKEY": "$id"})
    return replace(about(cast, "timer", sent.name, sent.fields, sent.body), notes=())


def recall(cast: Cast) -> Operation:
    handle = cast.usually("$handle", "bm8")
    fields = {"producerGroup": PRODUCERS, "topic": cast.usually("$topic", cast.topic())}
    return about(cast, "timer", "RECALL_MESSAGE", fields | {"recallHandle": handle})


def send_half(cast: Cast) -> Operation:
    """RocketMQ would give up one that was born long ago, in a topic that all sequences share."""
    marks = {"TRAN_MSG": "true", "PGROUP": PRODUCERS}
    return send_to(cast, cast.topic(), marks, sysFlag=4, bornTimestamp="$now")


def end_transaction(cast: Cast) -> Operation:
    fields = {"topic": "$topic", "producerGroup": cast.usually(PRODUCERS, "strangers")}
    fields |= {"tranStateTableOffset": "$offset", "commitLogOffset": "$position", "msgId": "$id"}
    fields |= {"commitOrRollback": cast.one("8", "8", "12")}
    fields |= {"fromTransactionCheck": cast.usually("false", "true")}
    return about(cast, "half", "END_TRANSACTION", fields)


def send_reply(cast: Cast) -> Operation:
    reply = {"MSG_TYPE": "reply", "REPLY_TO_CLIENT": named(cast.one("client0", "client1"))}
    sent = send_to(cast, cast.topic(), reply)
    return replace(sent, name=sent.name.replace("SEND_", "SEND_REPLY_"))


def pull(cast: Cast) -> Operation:
    topic, (kind, expression) = cast.readable_topic(), cast.choice(FILTERS)
    group = cast.group()
    commits = cast.chance(30 if group == named("pulls") else 3)
    fields = {
        "consumerGroup": group,
        "topic": topic,
        "queueId": cast.queue(topic),
        "queueOffset": cast.one(0, 0, 0, 0, 1, 2, 50, -1),
        "maxMsgNums": cast.one(32, 32, 1, 2, 100),
        # With a subscription or without.
        "sysFlag": (4 if cast.has_sdk else cast.one(4, 4, 0)) + commits,
        "commitOffset": cast.randrange(3),
        "suspendTimeoutMillis": 0,
        "subscription": expression,
        "expressionType": kind,
        "subVersion": cast.usually(0, 5),
    }
    if cast.chance(5):
        fields["maxMsgBytes"] = cast.one(1, 1_000_000)
    name = cast.usually("PULL_MESSAGE", "LITE_PULL_MESSAGE")
    return Operation(name, fields, client=cast.randrange(2))


def send_back(cast: Cast) -> Operation:
    fields: Json = {"group": "$group", "offset": "$position", "originTopic": "$topic"}
    fields |= {"delayLevel": cast.one(0, 0, 1, 2, -1), "unitMode": "false"}
    fields |= cast.one({}, {"maxReconsumeTimes": cast.one(0, 1, 16)})
    return about(cast, "pulled", "CONSUMER_SEND_MSG_BACK", fields)


def view(cast: Cast) -> Operation:
    return about(cast, "sent", "VIEW_MESSAGE_BY_ID", {"topic": "$topic", "offset": "$position"})


def query(cast: Cast) -> Operation:
    kind, key = cast.one(
        ("K", "k1"), ("K", "键"), ("T", "A"), ("U", named("m1")), ("K", named("m1"))
    )
    fields: Json = {"topic": cast.readable_topic(), "key": key, "maxNum": cast.one(32, 32, 1)}
    fields |= {"beginTimestamp": 0, "endTimestamp": "$later", **cast.one({}, {"indexType": kind})}
    fields["_UNIQUE_KEY_QUERY"] = str(kind == "U").lower()
    return Operation("QUERY_MESSAGE", fields)


def consume_directly(cast: Cast) -> Operation:
    fields = {"consumerGroup": cast.group(), "clientId": named("client0"), "topic": "$topic"}
    return about(cast, "sent", "CONSUME_MESSAGE_DIRECTLY", fields | {"msgId": "$msgId"})


def pop(cast: Cast) -> Operation:
    topic, group = cast.usually(cast.topic(), f"%DLQ%{cast.group()}"), cast.group()
    kind, expression = cast.choice(FILTERS)
    is_ordered = group in (named("ordered"), named("sdkfifo"))
    fields = {
        "consumerGroup": group,
        "topic": topic,
        "queueId": cast.one(-1, -1, cast.queue(topic)),
        "maxMsgNums": cast.one(32, 32, 3, 2, 1, 1, 33) if queue_count(topic) == 1 else 32,
        "invisibleTime": cast.span(topic),
        "pollTime": 0,
        # A busy RocketMQ would refuse a pop that it gets to half a second late.
        "bornTime": "$soon",
        "initMode": cast.randrange(2),
        "expType": kind,
        "exp": expression,
        "order": str(is_ordered).lower(),
    }
    if is_ordered and cast.chance(40):
        fields["attemptId"] = cast.one("first", "second")
    return Operation("POP_MESSAGE", fields)


def long_poll(cast: Cast) -> list[Operation]:
    """Each has a group of its own, since two polls of one group would race for a message."""
    name, topic = f"waits{cast.randrange(10**6)}", cast.topic()
    tags = cast.one("*", "*", "A", "B")
    if cast.chance(50) or queue_count(topic) > 1:
        fields: Json = {"topic": "$topic", "queueId": "$queue", "queueOffset": "$next"}
        fields |= {"consumerGroup": named(name), "maxMsgNums": 1, "sysFlag": 6, "commitOffset": 0}
        fields |= {"suspendTimeoutMillis": LONG_MS, "subscription": tags, "subVersion": 0}
        held = Operation("PULL_MESSAGE", fields, about="sent", notes=(HELD,))
        return [create_group(cast, name), held]
    fields = {"consumerGroup": named(name), "topic": topic, "queueId": -1, "maxMsgNums": 32}
    fields |= {"invisibleTime": LONG_MS, "pollTime": 0, "bornTime": "$soon", "initMode": 0}
    fields |= {"expType": "TAG", "exp": tags, "order": "false"}
    held = Operation("POP_MESSAGE", fields | {"maxMsgNums": 1, "pollTime": LONG_MS}, notes=(HELD,))
    return [create_group(cast, name), Operation("POP_MESSAGE", fields, notes=(UNANSWERED,)), held]


_RECEIPT = {"consumerGroup": "$group", "topic": "$topic", "queueId": "$queue", "offset": "$offset"}
_RECEIPT |= {"extraInfo": "$handle"}


def ack(cast: Cast) -> Operation:
    if cast.chance(80):
        return about(cast, "popped", "ACK_MESSAGE", _RECEIPT)
    entry = {"c": "$group", "t": "$origin", "r": "$retry", "so": "#$start", "q": "#$queue"}
    entry |= {"rq": "#$reviveQid", "pt": "#$popTime", "it": "#$invisibleTime", "b": "$bits"}
    return about(
        cast, "popped", "BATCH_ACK_MESSAGE", {}, {"brokerName": "broker-a", "acks": [entry]}
    )


def change_invisibility(cast: Cast) -> Operation:
    change = {"invisibleTime": cast.span(), "suspend": cast.usually("false", "true")}
    return about(cast, "popped", "CHANGE_MESSAGE_INVISIBLETIME", _RECEIPT | change)


def _subscription(cast: Cast, topic: str) -> Json:
    kind, expression = cast.one(("TAG", "*"), ("TAG", "*"), ("TAG", "A"), ("SQL92", "n > 1"))
    tags = ["A"] if expression == "A" else []
    subscription = {"topic": topic, "subString": expression, "expressionType": kind}
    sets = {"tagsSet": tags, "codeSet": [ord(tag) for tag in tags]}
    return subscription | sets | {"subVersion": cast.randint(1, 9), "classFilterMode": False}


def _producers(cast: Cast) -> str:
    return cast.one(PRODUCERS, PRODUCERS, named("neighbours"))


def heartbeat(cast: Cast) -> Operation:
    client = cast.randrange(2)
    consumer = {
        "groupName": cast.group(),
        "consumeType": cast.usually("CONSUME_PASSIVELY", "CONSUME_ACTIVELY", "CONSUME_POP"),
        "messageModel": cast.usually("CLUSTERING", "BROADCASTING"),
        "consumeFromWhere": cast.one("CONSUME_FROM_LAST_OFFSET", "CONSUME_FROM_FIRST_OFFSET"),
        "subscriptionDataSet": [_subscription(cast, cast.topic())],
        "unitMode": False,
    }
    body = {
        "clientID": named(f"client{client}"),
        "consumerDataSet": cast.usually([consumer], []),
        "producerDataSet": cast.one([], [{"groupName": _producers(cast)}]),
    }
    return Operation("HEART_BEAT", {}, body, client)


def unregister(cast: Cast) -> Operation:
    client = cast.randrange(2)
    role = cast.one({"consumerGroup": cast.group()}, {"producerGroup": _producers(cast)})
    return Operation(
        "UNREGISTER_CLIENT", {"clientID": named(f"client{client}")} | role, None, client
    )


def check_filter(cast: Cast) -> Operation:
    kind, expression = cast.choice(FILTERS[-10:])
    data = {"topic": cast.topic(), "subString": expression, "expressionType": kind}
    return Operation("CHECK_CLIENT_CONFIG", {}, {"group": cast.group(), "subscriptionData": data})


def lock(cast: Cast) -> Operation:
    client = cast.randrange(2)
    queues = [{"brokerName": "broker-a", "topic": cast.topic(), "queueId": cast.randrange(2)}]
    body = {"consumerGroup": cast.group(), "clientId": named(f"client{client}"), "mqSet": queues}
    return Operation(
        cast.one("LOCK_BATCH_MQ", "LOCK_BATCH_MQ", "UNLOCK_BATCH_MQ"), {}, body, client
    )


def assign(cast: Cast) -> Operation:
    body: Json = {"topic": cast.topic(), "consumerGroup": cast.group()}
    if cast.chance(40):
        body |= {"mode": cast.one("POP", "PULL"), "popShareQueueNum": cast.one(-1, 0, 1)}
        return Operation("SET_MESSAGE_REQUEST_MODE", {}, body)
    body |= {
        "clientId": named("client0"),
        "messageModel": cast.usually("CLUSTERING", "BROADCASTING"),
    }
    body |= {"strategyName": cast.usually("AVG", "AVG_BY_CIRCLE", "MINE")}
    return Operation("QUERY_ASSIGNMENT", {}, body)


def create_topic(name: str) -> Operation:
    queues, kind = queue_count(named(name)), TYPES.get(name)
    fields = {"topic": named(name), "defaultTopic": "TBW102", "perm": 6, "order": "false"}
    fields |= {"readQueueNums": queues, "writeQueueNums": queues, "topicFilterType": "SINGLE_TAG"}
    fields |= {"attributes": f"+message.type={kind}" if kind else ""}
    return Operation("UPDATE_AND_CREATE_TOPIC", fields)


def update_topic(cast: Cast) -> Operation:
    created = create_topic(cast.choice(cast.topics))
    attributes = ("+message.type=MIXED", "+colour=red", "-reserve.time", "+reserve.time=1", "x=1")
    change: Json = cast.one(
        {},
        {},
        {"perm": cast.one(2, 4, 0, 7, 8)},
        {"order": "true"},
        {"topicSysFlag": cast.randrange(4)},
        {"attributes": cast.choice(attributes)},
        {"topic": cast.one("TBW102", "rmq_sys_mine", "SCHEDULE_TOPIC_XXXX")},
    )
    fields = created.fields | change
    if cast.chance(85):
        return replace(created, fields=fields)
    config = {key: fields[key] for key in ("readQueueNums", "writeQueueNums", "perm")}
    body = {"topicConfigList": [config | {"topicName": fields["topic"]}]}
    return Operation("UPDATE_AND_CREATE_TOPIC_LIST", {}, body)


def delete_topic(cast: Cast) -> Operation:
    return Operation("DELETE_TOPIC_IN_BROKER", {"topic": cast.usually(cast.topic(), "TBW102")})


def create_group(cast: Cast, name: str) -> Operation:
    config = {"groupName": named(name), "consumeMessageOrderly": name in ("ordered", "sdkfifo")}
    retries = cast.one({}, {"retryMaxTimes": 0}, {"retryMaxTimes": 1})
    return Operation("UPDATE_AND_CREATE_SUBSCRIPTIONGROUP", {}, config | retries)


def update_group(cast: Cast) -> Operation:
    created = create_group(cast, cast.choice(cast.groups))
    steps = {"initial": 1000, "max": 9000, "multiplier": 3}
    subscription = {"topic": cast.topic(), "expression": "A", "expressionType": "TAG", "version": 1}
    config = created.body | cast.one(
        {},
        {"consumeEnable": False},
        {"consumeBroadcastEnable": False},
        {"notifyConsumerIdsChangedEnable": False},
        {"retryQueueNums": 0},
        {"groupSysFlag": 1},
        {"groupRetryPolicy": {"type": "EXPONENTIAL", "exponentialRetryPolicy": steps}},
        {"subscriptionDataSet": [subscription]},
        {"attributes": cast.one({"+priority.factor": "100"}, {"+colour": "red"})},
    )
    if cast.chance(85):
        return replace(created, body=config)
    return Operation("UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST", {}, {"groupConfigList": [config]})


def update_settings(cast: Cast) -> Operation:
    line = cast.one(
        f"brokerPermission={cast.one(2, 4, 6)}",
        # Turning it off takes a bit from TBW102 for good, which later sequences would miss.
        "autoCreateTopicEnable=true",
        "messageDelayLevel=1h 1h",
        f"autoCreateSubscriptionGroup={cast.one('true', 'false')}",
        f"defaultTopicQueueNums={cast.one(2, 8)}",
        f"rejectTransactionMessage={cast.one('true', 'false')}",
        "brokerConfigPath=elsewhere",
    )
    return Operation("UPDATE_BROKER_CONFIG", {}, line)


def manage_user(cast: Cast) -> Operation:
    name = named(cast.usually("ann", "bob"))
    user = {"password": PASSWORD, "userType": cast.one("Normal", "Normal", "Super")}
    entry = {
        "resource": cast.one("Topic:a", "Topic:a*", "Group:g", "*"),
        "actions": cast.one(["Pub"], ["Sub", "Get"], ["All"]),
        "decision": cast.usually("Allow", "Deny"),
    }
    subject = {"subject": f"User:{name}"}
    acl = subject | {"policies": [{"policyType": "Custom", "entries": [entry]}]}
    return cast.one(
        *[Operation("AUTH_CREATE_USER", {"username": name}, user)] * 3,
        Operation("AUTH_UPDATE_USER", {"username": name}, {"userStatus": "disable"}),
        Operation(cast.one("AUTH_GET_USER", "AUTH_DELETE_USER"), {"username": name}),
        Operation("AUTH_LIST_USER", {"filter": named("")}),
        *[Operation(cast.one("AUTH_CREATE_ACL", "AUTH_UPDATE_ACL"), subject, acl)] * 2,
        Operation("AUTH_DELETE_ACL", subject | cast.one({}, {"resource": entry["resource"]})),
        Operation("AUTH_GET_ACL", subject),
        Operation("AUTH_LIST_ACL", {"subjectFilter": named("")}),
    )


def look_at_held(cast: Cast) -> Operation:
    topic = cast.one("SCHEDULE_TOPIC_XXXX", "RMQ_SYS_TRANS_HALF_TOPIC")
    return Operation("GET_TOPIC_STATS_INFO", {"topic": topic})


Maker = Callable[[Cast], Operation]
