"""The image and the compose example, with a real client on the host and in a container."""

import json
import os
import re
import shutil
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import admin
from fixture import ROOT, Container, Network, application
from scenario import expect

UPDATE_BROKER_CONFIG = 25
COMPOSE = (ROOT / "config/compose.yaml").read_text()


def routed_addresses(namesrv: str) -> list[str]:
    os.environ["NAMESRV_ADDR"] = namesrv
    return [broker.address for broker in admin.brokers()]


def http_status(path: str, **headers: str) -> int:
    request = urllib.request.Request(f"http://127.0.0.1:9877{path}", headers=headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return int(reply.status)
    except urllib.error.HTTPError as error:
        return error.code


def the_compose_example_serves_the_host_and_a_container_at_once() -> None:
    network, neighbour = Network("10.77.0.2"), Network("10.77.0.3")
    network.join(neighbour)
    container = Container("compose", network, dict(re.findall(r"(MINIMQ_\w+): (\w.*)", COMPOSE)))
    shutil.copy(ROOT / "config/minimq.toml", container.root / "data")
    expect(container.is_healthy(), False)
    container.start()
    expect(container.is_healthy(), True)
    published = re.findall(r"- 127.0.0.1:(\d+):(\d+)", COMPOSE)
    network.publish({int(host): int(inner) for host, inner in published})

    expect(routed_addresses("127.0.0.1:9876"), ["127.0.0.1:10911", "127.0.0.1:10921"])
    both = ("from the host", "from a container")
    applications = [
        application([], "127.0.0.1:9876", "orders", "billing", both[0], *both),
        application(neighbour.enter, "10.77.0.2:9876", "orders", "shipping", both[1], *both),
    ]
    expect([process.wait() for process in applications], [0, 0])

    bearer = f"Bearer {json.loads(container.ready_file())['token']}"
    expect([http_status(path) for path in ("/healthz", "/rocketmq/nsaddr")], [200, 200])
    expect(http_status("/api/status"), 401)
    expect(http_status("/api/status", Authorization=bearer, Host="minimq:9877"), 200)
    expect(http_status("/api/status", Authorization=bearer, Host="other:9877"), 403)


def random_ports_work_once_the_broker_is_told_its_own() -> None:
    """As Testcontainers set-ups do it, with `mqadmin updateBrokerConfig`."""
    network = Network("10.78.0.2")
    network.join(Network("10.78.0.3"))
    Container("random-ports", network, {}).start()
    network.publish({31001: 9876, 31002: 10911})
    expect(routed_addresses("127.0.0.1:31001"), ["10.78.0.2:10911"])

    settings = b"brokerIP1=127.0.0.1\nlistenPort=31002\n"
    admin._call("127.0.0.1:31002", UPDATE_BROKER_CONFIG, {}, settings)
    expect(routed_addresses("127.0.0.1:31001"), ["127.0.0.1:31002"])
    expect(application([], "127.0.0.1:31001", "stock", "store", "one", "one").wait(), 0)


def a_setting_beats_the_advertised_address_but_not_a_listener_s() -> None:
    network = Network("10.80.0.2")
    network.join(Network("10.80.0.3"))
    listeners = (
        "namesrv=3001,broker=3011,advertise=second;namesrv=2001,broker=2011,advertise=third:1"
    )
    container = Container("advertised", network, {"MINIMQ_LISTENER": listeners})
    container.start("--advertise", "first:7000", "--brokers", "2")
    network.publish({32000: 9876, 32001: 3001, 32002: 2001, 32003: 10911})
    admin._call("127.0.0.1:32003", UPDATE_BROKER_CONFIG, {}, b"brokerIP1=changed\n")
    expect(routed_addresses("127.0.0.1:32000"), ["changed:7000", "first:7010"])
    expect(routed_addresses("127.0.0.1:32001"), ["second:3011", "second:3021"])
    expect(routed_addresses("127.0.0.1:32002"), ["third:1", "third:11"])


def a_container_says_where_it_is_and_stops_on_sigterm() -> None:
    container = Container("stopped", Network("10.79.0.2"), {"MINIMQ_BOOT_LINES": "true"})
    engine = container.start()
    ready_file = container.ready_file()
    first_process = Path(f"/proc/{engine.pid}/task/{engine.pid}/children").read_text()
    os.kill(int(first_process), signal.SIGTERM)
    banner = engine.stdout.read().decode() if engine.stdout else ""

    expect((engine.wait(), container.is_healthy()), (0, False))
    expect("0.0.0.0" in banner + ready_file, False)
    expect(f"http://127.0.0.1:9877/#token={json.loads(ready_file)['token']}" in banner, True)
    expect(banner.count("boot success"), 2)
    expect((container.root / "data/.minimq/format").exists(), True)


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for case in (
        a_container_says_where_it_is_and_stops_on_sigterm,
        the_compose_example_serves_the_host_and_a_container_at_once,
        random_ports_work_once_the_broker_is_told_its_own,
        a_setting_beats_the_advertised_address_but_not_a_listener_s,
    ):
        case()
        print(f"ok {case.__name__}", flush=True)
