"""The settings that sequences run under: those of broker.conf, and those of rmq-proxy.json."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import checks
import lite
import signed
from generate import generate
from operation import ADMIN, LONG_MS, PASSWORD, Json, Sequence

# What makes RocketMQ repeatable: deadlines that are SHORT or LONG, and no choice left to chance.
_REPEATABLE = {
    "messageDelayLevel": "10s 1h 10s 10s 10s 1h",
    "transactionTimeOut": "3600000",
    "popFromRetryProbability": "0",
    "reviveQueueNum": "1",
    "sendMessageThreadPoolNums": "1",
}
_REPEATABLE_AT_PROXY: dict[str, Json] = {
    "grpcClientConsumerMinLongPollingTimeoutMillis": 0,
    "transactionDataExpireMillis": 3_600_000,
}
# Without these RocketMQ has nowhere to keep users.
_PROVIDERS = {
    f"{check}MetadataProvider": f"org.apache.rocketmq.auth.{check}.provider."
    f"Local{check.title()}MetadataProvider"
    for check in ("authentication", "authorization")
}
_FEATURES = {"enablePropertyFilter": "true", "recallMessageEnable": "true"}


@dataclass(frozen=True)
class Profile:
    own_broker: dict[str, str] = field(default_factory=dict)
    own_proxy: dict[str, Json] = field(default_factory=dict)
    generate: Callable[[int], Sequence] = generate

    @property
    def broker(self) -> dict[str, str]:
        return _REPEATABLE | _PROVIDERS | self.own_broker

    @property
    def proxy(self) -> dict[str, Json]:
        return _REPEATABLE_AT_PROXY | self.own_proxy


PROFILES = {
    "default": Profile(),
    "features": Profile(
        _FEATURES
        | {
            "traceTopicEnable": "true",
            "msgTraceTopicName": "traces",
            "enableMixedMessageType": "true",
            "popFromRetryProbability": "100",
            "defaultMessageRequestMode": "POP",
            "defaultPopShareQueueNum": "1",
            "regionId": "north",
            "timerMaxDelaySec": "2592000",
        },
        {
            "maxDelayTimeMills": 2_592_000_000,
            "maxInvisibleTimeMills": 86_400_000,
            "enableTopicMessageTypeCheck": False,
            "grpcClientProducerBackoffInitialMillis": 20,
            "grpcClientProducerBackoffMaxMillis": 500,
            "grpcClientProducerBackoffMultiplier": 3,
        },
    ),
    "guarded": Profile(
        {
            "autoCreateTopicEnable": "false",
            "autoCreateSubscriptionGroup": "false",
            "rejectTransactionMessage": "true",
            "notifyConsumerIdsChangedEnable": "false",
            "litePullMessageEnable": "false",
            "clusterTopicEnable": "false",
            "brokerTopicEnable": "false",
            "traceOn": "false",
            "maxMessageSize": "2048",
            "maxTransferCountOnMessageInMemory": "2",
            "defaultTopicQueueNums": "2",
            "maxMsgsNumBatch": "2",
            "defaultQueryMaxNum": "1",
            "useServerSideResetOffset": "false",
        },
        {
            "maxMessageSize": 1024,
            "maxUserPropertySize": 1024,
            "userPropertyMaxNum": 4,
            "maxMessageGroupSize": 128,
            "minInvisibleTimeMillsForRecv": 7000,
            "grpcClientProducerMaxAttempts": 5,
            "grpcClientConsumerLongPollingBatchSize": 8,
            "grpcClientConsumerMaxLongPollingTimeoutMillis": 15_000,
        },
    ),
    "polls": Profile(
        _FEATURES
        | {
            "maxTransferBytesOnMessageInMemory": "3000",
            "flushDiskType": "SYNC_FLUSH",
            "channelExpiredTimeout": str(LONG_MS),
            "fileReservedTime": "1",
        },
        {"grpcClientConsumerMaxLongPollingTimeoutMillis": LONG_MS},
        partial(generate, holds_receives=True),
    ),
    "signed": Profile(
        _FEATURES
        | {
            "authenticationEnabled": "true",
            "authorizationEnabled": "true",
            "initAuthenticationUser": json.dumps({"username": ADMIN, "password": PASSWORD}),
        },
        generate=signed.generate,
    ),
    "checks": Profile(
        {
            "transactionTimeOut": "3000",
            "transactionCheckInterval": "1500",
            "transactionCheckMax": "2",
            # Or a verdict would be stored only after the next check.
            "transactionOpBatchInterval": "50",
        },
        {"transactionHeartbeatPeriodSecond": 1},
        checks.generate,
    ),
    "lite": Profile({"enableLmq": "true", "enableMultiDispatch": "true"}, generate=lite.generate),
}


def varied_settings() -> set[str]:
    # Sequences change the permission themselves.
    keys = (key for profile in PROFILES.values() for key in profile.broker | profile.proxy)
    return {*keys, "brokerPermission"}
