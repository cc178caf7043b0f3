"""Sequences whose half messages are checked. Each message says how its producer answers."""

from dataclasses import replace

import grpc_operations as grpc
import remoting_operations as remoting
from cast import Cast, named
from generate import draw, from_catalog
from operation import ANSWERING, PAUSE, Json, Operation, Sequence

_PHASES = 3
_PHASE_LENGTH = 20
# Longer than all checks take. How many of them a shorter time spends is left to chance.
_IMMUNITY_SECONDS = "15"
_COMMIT, _ROLLBACK = "8", "12"
# A commit at the second check could overtake one at the first, or not.
_VERDICTS = ("commit at 1", "commit at 1", "rollback at 1", "rollback at 2", "silence")


def _send_half(cast: Cast) -> Operation:
    marks = {"TRAN_MSG": "true", "PGROUP": remoting.PRODUCERS, "verdict": cast.choice(_VERDICTS)}
    marks |= cast.usually({}, {"CHECK_IMMUNITY_TIME_IN_SECONDS": _IMMUNITY_SECONDS})
    return remoting.send_to(cast, cast.topic(), marks, sysFlag=4, bornTimestamp="$now")


def _send_transactional(cast: Cast) -> Operation:
    message = grpc.message(cast, named("half"))
    message["user_properties"]["verdict"] = cast.choice(_VERDICTS)
    message["system_properties"]["born_timestamp"] = "$now_utc"
    message["system_properties"] |= cast.usually(
        {}, {"orphaned_transaction_recovery_duration": f"{_IMMUNITY_SECONDS}s"}
    )
    return Operation("SendMessage", {"messages": [message]}, client=grpc.PRODUCER)


def generate(seed: int) -> Sequence:
    cast = Cast(seed)
    cast.topics, cast.may_wait = ["half", "plain"], False
    operations = [remoting.create_topic(topic) for topic in cast.topics]
    operations += [remoting.create_group(cast, group) for group in cast.groups]
    makers: list[remoting.Maker] = [from_catalog("GET_MAX_OFFSET"), remoting.query]
    makers += [remoting.send, remoting.pull, remoting.pull, remoting.pop]
    if cast.chance(40):
        cast.has_sdk = True
        operations += [grpc.start_producer(cast), *(grpc.start_consumer(cast, n) for n in (0, 1))]
        operations += [Operation("Heartbeat", {"client_type": "PRODUCER"}, client=grpc.PRODUCER)]
        makers += [grpc.receive] * 3
        begin, end = _send_transactional, grpc.end_transaction
    else:
        # RocketMQ asks any of several producers, so there is one at most.
        client = cast.randrange(2)
        name, group = named(f"client{client}"), remoting.PRODUCERS
        heartbeat = {"clientID": name, "producerDataSet": [{"groupName": group}]}
        join = Operation("HEART_BEAT", {}, heartbeat, client)
        leave = Operation("UNREGISTER_CLIENT", {"clientID": name, "producerGroup": group})
        operations += [join]
        makers += [lambda _: cast.usually(join, replace(leave, client=client))]
        begin, end = _send_half, remoting.end_transaction
    for _ in range(_PHASES):
        # These come last in their phase, as their first check is near.
        for _ in range(cast.randint(1, 4)):
            operations += [begin(cast), *cast.one([], [], [replace(end(cast), pick=0)])]
        operations += [Operation(PAUSE, notes=(ANSWERING,))]
        operations += [it for _ in range(_PHASE_LENGTH) for it in draw(cast, [*makers, end])]
    return Sequence(seed, tuple(operations), alone=False)


def _properties(notice: Json) -> Json:
    """Those of the message that a notice asks about, if it is a check."""
    if message := notice.get("message"):
        names = {"UNIQ_KEY": message["system_properties"]["message_id"]}
        return message.get("user_properties", {}) | names
    return notice["messages"][0]["properties"] if "messages" in notice else {}


def rank(notice: Json) -> tuple[int, str]:
    """The order in which the half messages were sent."""
    message_id = _properties(notice).get("UNIQ_KEY", "")
    return len(message_id), message_id


def answer(notice: Json) -> Operation | None:
    properties = _properties(notice)
    verdict, _, check = properties.get("verdict", "").partition(" at ")
    if not check or check != properties.get("TRANSACTION_CHECK_TIMES", "1"):
        return None
    if "message" in notice:
        fields = {"topic": notice["message"]["topic"], "transaction_id": notice["transaction_id"]}
        fields |= {"message_id": properties["UNIQ_KEY"], "source": "SOURCE_SERVER_CHECK"}
        fields |= {"resolution": verdict.upper()}
        return Operation("EndTransaction", fields, client=notice["client"])
    asked = notice["extFields"]
    fields = {name: asked[name] for name in ("topic", "commitLogOffset", "tranStateTableOffset")}
    fields |= {"producerGroup": properties["PGROUP"], "msgId": properties["UNIQ_KEY"]}
    fields |= {"commitOrRollback": _COMMIT if verdict == "commit" else _ROLLBACK}
    fields |= {"fromTransactionCheck": "true"}
    return Operation("END_TRANSACTION", fields, client=notice["client"])


def without_serials(notice: Json) -> Json:
    """A half message's offset counts those of all sequences."""
    for message in notice.get("messages", []):
        message["queueOffset"] = "<serial>"
    if "message" in notice:
        notice["message"]["system_properties"]["queue_offset"] = "<serial>"
    return notice
