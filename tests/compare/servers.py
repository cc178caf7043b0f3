"""The two servers, as something to run many sequences on."""

import json
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness import minimq
from harness.process import LOOPBACK
from harness.rocketmq import Options, RocketMQ

from operation import ADMIN, LONG_MS, SHORT_MS, Json, Operation, Sequence
from profiles import Profile
from recordings import Recording
from session import PAUSE_SECONDS, Session, Target

Answers = list[Json]

_SETTLE_SECONDS = 0.1
_AT_A_TIME = 300
_START_EVERY_SECONDS = 0.5
# The proxy would answer from what it has looked up in the last 20 s.
_NO_CACHES = {
    "topicRouteServiceCacheExpiredSeconds": 0,
    "topicConfigCacheMaxNum": 0,
    "subscriptionGroupConfigCacheMaxNum": 0,
}
# The same for minimq. RocketMQ does not start with these.
_ALWAYS_REFRESH = {
    "topicRouteServiceCacheRefreshSeconds": 0,
    "subscriptionGroupConfigCacheRefreshSeconds": 0,
}
# A pause does not bring the end of a queue lock nearer on minimq.
_LONG_LOCKS = f"-Drocketmq.broker.rebalance.lockMaxLiveTime={LONG_MS}"
# What sequences change while they are alone.
_DEFAULTS = {
    "brokerPermission": "6",
    "defaultTopicQueueNums": "8",
    "messageDelayLevel": "",
    "autoCreateTopicEnable": "true",
    "autoCreateSubscriptionGroup": "true",
    "rejectTransactionMessage": "false",
}


class Real:
    """A running RocketMQ. Sequences share it, and keep apart by their names."""

    def __init__(self, cluster: RocketMQ, profile: Profile) -> None:
        self._target = Target(
            namesrv=cluster.endpoints.namesrv,
            broker=f"{LOOPBACK}:{cluster.broker_ports['broker-a']}",
            grpc=cluster.endpoints.grpc or "",
            pause=time.sleep,
            settle=lambda: time.sleep(_SETTLE_SECONDS),
            hurry_seconds=SHORT_MS / 1000 - 3,
        )
        lines = "\n".join(
            f"{key}={profile.broker.get(key, usual)}" for key, usual in _DEFAULTS.items()
        )
        restore = Operation("UPDATE_BROKER_CONFIG", {}, lines, user=ADMIN)
        self._restore = Sequence(0, (restore,), alone=True)
        self._quiet_at = 0.0

    def record(self, sequences: list[Sequence]) -> Recording:
        answers = {}
        for index, sequence in enumerate(sequences):
            if sequence.alone:
                time.sleep(max(0, self._quiet_at - time.monotonic()))
                idle = replace(self._target, settle=lambda: time.sleep(_SETTLE_SECONDS / 3))
                answers[index] = Session(idle, sequence).run()
                Session(self._target, self._restore).run()
        shared = [index for index in range(len(sequences)) if index not in answers]
        with ThreadPoolExecutor(_AT_A_TIME) as pool:
            runs = {}
            for index in shared:
                runs[index] = pool.submit(Session(self._target, sequences[index]).run)
                # Or all would work at once, and then all pause.
                time.sleep(_START_EVERY_SECONDS)
            answers |= {index: run.result() for index, run in runs.items()}
        if shared:
            self._quiet_at = time.monotonic() + PAUSE_SECONDS
        return [answers[index] for index in range(len(sequences))]


@contextmanager
def rocketmq(profile: Profile) -> Iterator[Real]:
    options = Options(
        proxy=True,
        settings=profile.broker,
        proxy_settings=profile.proxy | _NO_CACHES,
        jvm_flags=[*Options().jvm_flags, _LONG_LOCKS],
    )
    with tempfile.TemporaryDirectory() as folder, RocketMQ(Path(folder), options) as cluster:
        yield Real(cluster, profile)


def run_on_minimq(binary: Path, profile: Profile, sequences: list[Sequence]) -> list[Answers]:
    """Each sequence gets a process, since a pause advances the clock of a whole cluster."""

    def run(sequence: Sequence) -> Answers:
        with tempfile.TemporaryDirectory() as scratch:
            conf, proxy_file = Path(scratch, "broker.conf"), Path(scratch, "rmq-proxy.json")
            conf.write_text("".join(f"{key}={value}\n" for key, value in profile.broker.items()))
            proxy_file.write_text(json.dumps(profile.proxy | _ALWAYS_REFRESH))
            flags = ["--strict", f"--config={conf}", f"--config={proxy_file}"]
            with minimq.cluster(binary, Path(scratch), 1, {}, flags=flags) as cluster:
                target = Target(
                    namesrv=cluster.namesrv,
                    broker=cluster.brokers[0],
                    grpc=cluster.grpc or "",
                    pause=lambda seconds: _advance(cluster.http or "", seconds),
                    # Deadlines that were set one after the other must not fall on one millisecond.
                    settle=lambda: time.sleep(0.001),
                )
                return Session(target, sequence).run()[1]

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(run, sequences))


def _advance(url: str, seconds: float) -> None:
    body = json.dumps({"by": f"{seconds * 1000:.0f}ms"}).encode()
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(
        urllib.request.Request(f"{url}/api/clock/advance", body, headers)
    ).close()
    # For the long polls that this has woken, and the checks.
    time.sleep(_SETTLE_SECONDS / 4)
