"""Real clients come and go on one minimq, while retention deletes what they have read."""

import argparse
import base64
import itertools
import json
import math
import os
import random
import time
import urllib.request
from collections.abc import Callable
from typing import Any, NamedTuple

from harness import minimq
from harness.cluster import Endpoints
from harness.process import HarnessError, as_command, exit_on_sigterm

import admin
from crowd import Crowd
from hosts import HOME
from ledger import Ledger
from usage import MIB, Usage

TICKS_A_SECOND = 10
SENDS_A_TICK = 5
MEAN_BODY = 3_600
BYTES_A_SECOND = TICKS_A_SECOND * SENDS_A_TICK * MEAN_BODY
# Less sending leaves retention nothing to delete.
LEAST_SECONDS = 12
SECONDS_BETWEEN_CHANGES = 2
SECONDS_BETWEEN_JVM_KILLS = 120
SECONDS_WITH_ONE_JVM = 20
PATIENCE_SECONDS = 150
# Less leaves the history and the statistics no time to fill.
MINUTES_TO_LEVEL_OFF = 15
SETTINGS = {
    "messageDelayLevel": " ".join(["1s"] * 18),
    "transactionTimeOut": "500",
    "transactionCheckInterval": "500",
    "transactionCheckMax": "1000",
}


class Topic(NamedTuple):
    kind: str
    share: int
    intents: dict[str, int]
    producers: str
    consumers: str
    """Those of one kind are a group."""

    def groups(self, name: str) -> dict[str, str]:
        return {kind: f"{name}-{kind}" for kind in self.consumers.split()}


TOPICS = {
    "orders": Topic(
        "NORMAL",
        5,
        {"plain": 30, "retry": 1},
        "java-producer go-producer grpc-producer",
        "java-push java-push java-pop java-pop go-push go-push grpc-push",
    ),
    "statuses": Topic(
        "FIFO",
        3,
        {"ordered": 1},
        "java-producer grpc-producer",
        "java-ordered java-ordered grpc-push grpc-push",
    ),
    "deadlines": Topic(
        "DELAY", 1, {"plain": 1}, "java-producer grpc-producer", "go-push grpc-simple"
    ),
    "payments": Topic(
        "TRANSACTION",
        1,
        {"commit": 4, "rollback": 1, "commit-on-check": 1, "rollback-on-check": 1},
        "java-producer grpc-producer",
        "java-push",
    ),
}


class Soak:
    def __init__(self, cluster: Endpoints, seconds: int, store_bytes: int, seed: int) -> None:
        assert cluster.pid
        self.cluster, self.seconds, self.store_bytes = cluster, seconds, store_bytes
        self.turnover = store_bytes / BYTES_A_SECOND
        """How many seconds of sending fill the store."""
        self.dice = random.Random(seed)
        self.ledger = Ledger()
        self.crowd = Crowd(cluster.environment(), self.ledger, self.dice)
        self.usage = Usage(cluster.pid, HOME / "data")
        self.groups = {name: set(topic.groups(name).values()) for name, topic in TOPICS.items()}

    def ask(self, path: str) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.cluster.http}/api/{path}") as reply:
            return json.load(reply)

    def until(self, holds: Callable[[], object], otherwise: Callable[[], str]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if time.monotonic() > deadline:
                raise HarnessError(f"after {PATIENCE_SECONDS} s: {otherwise()}")
            self.crowd.listen(1 / TICKS_A_SECOND)

    def declare(self) -> None:
        os.environ["NAMESRV_ADDR"] = self.cluster.namesrv
        for name, topic in TOPICS.items():
            admin.create_topic(name, topic.kind, queues=4)
            for kind, group in topic.groups(name).items():
                admin.create_group(group, fifo=topic.kind == "FIFO")
                if kind == "java-pop":
                    admin.pop(group, name)

    def gather(self) -> None:
        self.crowd.start_jvm()
        self.crowd.start_jvm()
        for name, topic in TOPICS.items():
            for kind in topic.producers.split():
                self.crowd.join(kind, name, name if topic.kind == "TRANSACTION" else "")
            for kind in topic.consumers.split():
                self.crowd.join(kind, name, topic.groups(name)[kind])
        self.await_crowd()

    def await_crowd(self) -> None:
        self.until(lambda: not self.crowd.busy, lambda: f"no word from {self.crowd.busy}")

    def send(self, seconds_left: float) -> None:
        dice = self.dice
        [name] = dice.choices(list(TOPICS), [topic.share for topic in TOPICS.values()])
        topic = TOPICS[name]
        [intent] = dice.choices(list(topic.intents), list(topic.intents.values()))
        client = dice.choice(
            [it for it in self.crowd.clients if it.topic == name and it.kind.endswith("producer")]
        )
        key = f"{client.id}-{dice.randrange(4)}"
        due, due_millis = time.time(), 0
        if topic.kind == "DELAY":
            # Some timers outlast their segment.
            due_millis = int((due + dice.uniform(0, min(2 * self.turnover, seconds_left))) * 1000)
            due = due_millis / 1000
        padding = base64.b64encode(dice.randbytes(dice.randrange(MEAN_BODY * 3 // 2))).decode()
        number, body = self.ledger.add(client.id, key, intent, padding, due, self.groups[name])
        client.host.tell("send", client.id, number, key, due_millis, body)

    def trade(self) -> None:
        """`second` counts only the time spent sending, of which a busy machine has less."""
        next_tick = time.monotonic()
        end = next_tick + self.seconds
        for second in itertools.count():
            if second >= LEAST_SECONDS and time.monotonic() >= end:
                return
            for _ in range(TICKS_A_SECOND):
                # Retention may drop what a group has not read, so sends wait for the slowest.
                self.until(
                    lambda: self.ledger.longest_wait() < self.turnover / 3, self.ledger.missing
                )
                now = time.monotonic()
                for _ in range(SENDS_A_TICK):
                    self.send(max(end - now, 1))
                next_tick = max(next_tick + 1 / TICKS_A_SECOND, now)
                self.crowd.listen(next_tick - now)
            if second % SECONDS_BETWEEN_CHANGES == 0:
                self.crowd.replace_one()
            since_kill = second - min(self.seconds, SECONDS_BETWEEN_JVM_KILLS) // 2
            if since_kill >= 0 and since_kill % SECONDS_BETWEEN_JVM_KILLS == 0:
                self.crowd.kill_jvm()
            if since_kill >= 0 and since_kill % SECONDS_BETWEEN_JVM_KILLS == SECONDS_WITH_ONE_JVM:
                self.crowd.start_jvm()
            self.usage.record()
            if second % 60 == 59:
                memory = self.usage.samples[-1].memory / MIB
                print(f"minute {second // 60 + 1}: {memory:.1f} MiB resident", flush=True)

    def run(self) -> None:
        self.declare()
        descriptors, threads = self.usage.descriptors(), self.usage.threads()
        self.gather()
        started = time.monotonic()
        self.trade()
        self.until(self.ledger.is_settled, self.ledger.missing)
        self.until(lambda: not self.ask("transactions")["items"], lambda: "a transaction is open")
        self.report(time.monotonic() - started)
        self.ledger.check_order()

        # The JVMs stay, so it is their clients' goodbyes that have to free everything.
        self.crowd.dismiss_all()
        self.await_crowd()
        self.until(lambda: not self.ask("clients"), lambda: f"still listed: {self.ask('clients')}")
        self.until(
            lambda: set(self.usage.descriptors()) <= set(descriptors),
            lambda: f"still open: {set(self.usage.descriptors()) - set(descriptors)}",
        )
        self.until(
            lambda: self.usage.threads() <= threads,
            lambda: f"there are {self.usage.threads()} threads, and there were {threads}",
        )
        print(f"Descriptors: {len(descriptors)} before, {len(self.usage.descriptors())} after")
        print(f"Threads: {threads} before, {self.usage.threads()} after")
        self.check_levels()

    def check_levels(self) -> None:
        faults = []
        if not self.usage.deleted_segments():
            faults.append("retention deleted nothing")
        # docs/storage.md allows a segment more, which is a quarter. Index files come on top.
        if max(sample.log for sample in self.usage.samples) > 1.5 * self.store_bytes:
            faults.append("the log outgrew maxStoreBytes")
        if len(self.usage.samples) >= 60 * MINUTES_TO_LEVEL_OFF:
            faults += self.usage.growth()
        else:
            print(f"Levelling off is judged only after {MINUTES_TO_LEVEL_OFF} minutes of sending")
        if faults:
            raise HarnessError("; ".join(faults))

    def report(self, seconds: float) -> None:
        entries, counts = self.ledger.entries, self.crowd.counts
        acknowledged = [entry for entry in entries if entry.acknowledged_at]
        slowest = (f"{group} {wait:.0f} s" for group, wait in self.ledger.slowest().items())
        print(f"""\
Messages: {len(acknowledged):,} acknowledged in {seconds:.0f} s, \
of which {sum(not entry.groups for entry in acknowledged):,} rolled back
Deliveries: {sum(len(entry.arrivals) for entry in entries):,}, none missing, \
and {self.ledger.repeats:,} repeats
Slowest delivery: {", ".join(slowest)}
Clients: {counts["joined"]:,}, of which {counts["killed"]} killed
Segments deleted: {self.usage.deleted_segments()}, from a store of {self.store_bytes / MIB:.1f} MiB
{self.usage.table()}""")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, required=True, help="default: 30")
    parser.add_argument("--seed", type=int, default=1, help="of the sends, joins and kills")
    arguments = parser.parse_args()
    if not LEAST_SECONDS <= arguments.minutes * 60 < math.inf:
        parser.error(f"--minutes must be at least {LEAST_SECONDS / 60}")

    exit_on_sigterm()
    seconds = round(arguments.minutes * 60)
    store_bytes = min(max(seconds * BYTES_A_SECOND // 16, MIB), 16 * MIB)
    settings = {**SETTINGS, "maxStoreBytes": str(store_bytes)}
    with minimq.cluster(minimq.binary(), HOME, 1, settings, HOME / "data") as cluster:
        soak = Soak(cluster, seconds, store_bytes, arguments.seed)
        try:
            soak.run()
        finally:
            soak.crowd.kill_all()


if __name__ == "__main__":
    with as_command("soak"):
        main()
