"""Rates, processor time and latency under the light load generator, with 1 KiB messages."""

import socket
from collections.abc import Iterator
from statistics import median

from report import Row
from servers import Bench, Running, floor, load

SENDS = 200_000
ROUNDS = 3


def measure(bench: Bench) -> Iterator[Row]:
    with bench.rocketmq(proxy=False) as server:
        real = _remoting(server)
    with bench.rocketmq(proxy=True) as server:
        real_grpc = _grpc(server)
    with bench.rocketmq(proxy=False, enableLmq="true", enableMultiDispatch="true") as server:
        real_lite = _lite(server)
    with bench.minimq(bench.folder()) as server:
        mini = _remoting(server)
        mini_grpc = _grpc(server)
        mini_lite = _lite(server)
    with bench.minimq(bench.folder()) as server:
        tailed = _sends_beside_stalled_tails(server)
    least = _floor()

    def both(key: str) -> tuple[float, float]:
        return mini[key], real[key]

    yield Row("Sends", "/s", *both("sends"), times=3.5, plotted=True)
    yield Row("The same, beside the floor", "/s", mini["sends"], least["sends"], times=0.8)
    yield Row("Sends with 8 stalled tails, beside none", "/s", tailed, mini["sends"])
    yield Row("Sends, each to a new lite topic", "/s", mini_lite, real_lite)
    yield Row("Server CPU per send", "µs", *both("cpu_us"), times=8, plotted=True)
    share = 100 * load("library")["statistics_us"] / mini["cpu_us"]
    yield Row("Of which history and statistics", "%", share, at_most=10)
    yield Row("Pulled messages", "/s", *both("pulls"), times=3, plotted=True)
    yield Row(
        "Send to a waiting consumer, median", "µs", *both("median_us"), times=10, plotted=True
    )
    yield Row("The same, 99th percentile", "µs", *both("p99_us"), times=10, plotted=True)
    yield Row("The median, beside the floor's reply", "µs", mini["median_us"], least["median_us"])
    yield Row("The 99th percentile, beside the floor's", "µs", mini["p99_us"], least["p99_us"])
    yield Row("gRPC send, receive and ack", "/s", mini_grpc, real_grpc, times=3, plotted=True)


def _remoting(server: Running) -> dict[str, float]:
    """The median of each figure over some rounds, after two rounds to warm up."""
    return _medians([_round(server, f"load-{number}") for number in range(2 + ROUNDS)][2:])


def _medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {key: median(figures[key] for figures in rounds) for key in rounds[0]}


def _round(server: Running, topic: str) -> dict[str, float]:
    load("send", server.broker, topic, 4)
    cpu_before = server.cpu_seconds()
    sent = load("send", server.broker, topic, SENDS)
    cpu_us = (server.cpu_seconds() - cpu_before) * 1e6 / sent["messages"]
    # Before the pulls, because it also waits until every message is indexed.
    latency = load("latency", server.broker, topic, 1500)
    pulls = load("pull", server.broker, topic)["per_second"]
    return {"sends": sent["per_second"], "cpu_us": cpu_us, "pulls": pulls, **latency}


def _grpc(server: Running) -> float:
    def rate(topic: str) -> float:
        # RocketMQ's proxy creates no topic, so a Remoting send does.
        load("send", server.broker, topic, 4)
        return float(load("grpc", server.endpoints.grpc, topic, 20_000)["per_second"])

    return median([rate(f"grpc-{number}") for number in range(2 + ROUNDS)][2:])


def _lite(server: Running) -> float:
    _send_rate(server.broker)  # To warm up.
    # Few, because RocketMQ maps a file for each.
    rounds = [load("send", server.broker, f"lite-{n}", 8_000, "--lite") for n in range(ROUNDS)]
    return float(median(figures["per_second"] for figures in rounds))


def _send_rate(broker: str) -> float:
    return float(median(load("send", broker, "load", SENDS)["per_second"] for _ in range(ROUNDS)))


def _floor() -> dict[str, float]:
    with floor() as server:
        trips = _medians([load("round-trip", server.broker, 1500) for _ in range(ROUNDS)])
        return {"sends": _send_rate(server.broker), **trips}


def _sends_beside_stalled_tails(server: Running) -> float:
    host, _, port = (server.endpoints.http or "").removeprefix("http://").partition(":")
    tails = [socket.create_connection((host, int(port))) for _ in range(8)]
    try:
        for tail in tails:
            tail.sendall(f"GET /api/tail?wait=20s HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
        return _send_rate(server.broker)
    finally:
        for tail in tails:
            tail.close()
