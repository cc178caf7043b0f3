"""Starts either server for a measurement, and reads what its processes use."""

import itertools
import json
import os
import platform
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cluster import Endpoints
from harness.paths import ROOT, TARGET
from harness.process import LOOPBACK, HarnessError, Server, free_ports
from harness.rocketmq import Options, RocketMQ, has_route
from shipping import toolchain
from shipping.platforms import PLATFORMS

LOAD = TARGET / "release" / "minimq-bench"

# RocketMQ's own defaults, where the suites' launcher would make its files small.
_ROCKETMQ_SETTINGS = {
    "mappedFileSizeCommitLog": str(1 << 30),
    "mappedFileSizeConsumeQueue": "6000000",
    "maxHashSlotNum": "5000000",
    "maxIndexNum": "20000000",
    "reviveQueueNum": "8",
}


@dataclass(frozen=True)
class Running:
    endpoints: Endpoints
    broker: str
    pids: list[int]
    launch_ms: float
    """From the launch until a route was served."""

    def resident_mib(self) -> float:
        return sum(_status(Path(f"/proc/{pid}"), "VmRSS") for pid in self.pids) / 1024

    def cpu_seconds(self) -> float:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in self.pids)
        ticks = sum(int(used) for stat in stats for used in stat.split()[11:13])
        return ticks / os.sysconf("SC_CLK_TCK")

    def wake_ups(self) -> int:
        threads = (thread for pid in self.pids for thread in Path(f"/proc/{pid}/task").iterdir())
        return sum(_status(thread, "voluntary_ctxt_switches") for thread in threads)


class Bench:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._serials = itertools.count()
        subprocess.run(["cargo", "build", "--release", "-p", "minimq-bench"], cwd=ROOT, check=True)
        own = PLATFORMS["linux-arm64" if platform.machine() == "aarch64" else "linux-x64"]
        self.binary = Path(os.environ.get("MINIMQ_BIN") or toolchain.build(own, False)).resolve()
        """What scripts/release ships for this machine."""

    def folder(self) -> Path:
        folder = self._scratch / str(next(self._serials))
        folder.mkdir()
        return folder

    @contextmanager
    def minimq(self, data_dir: Path | None) -> Iterator[Running]:
        namesrv, grpc, http, _vip, _, broker = range(first := free_ports(6), first + 6)
        command = [str(self.binary), "up", f"--data-dir={data_dir}" if data_dir else "--ephemeral"]
        command += [f"--namesrv-port={namesrv}", f"--broker-port={broker}"]
        command += [f"--grpc-port={grpc}", f"--http-port={http}"]
        log = self.folder() / "output.log"
        started = time.perf_counter()
        server = Server("minimq", command, log)
        try:
            while not has_route(namesrv, "broker-a"):
                server.check_alive()
            launch_ms = (time.perf_counter() - started) * 1000
            endpoints = Endpoints(
                "minimq", f"{LOOPBACK}:{namesrv}", f"{LOOPBACK}:{grpc}", f"http://{LOOPBACK}:{http}"
            )
            yield Running(endpoints, f"{LOOPBACK}:{broker}", [server.process.pid], launch_ms)
        finally:
            server.stop()

    @contextmanager
    def rocketmq(self, proxy: bool, **more: str) -> Iterator[Running]:
        options = Options(proxy=proxy, settings=_ROCKETMQ_SETTINGS | more, jvm_flags=["-Xmx1g"])
        real = RocketMQ(self.folder(), options)
        started = time.perf_counter()
        with real:
            launch_ms = (time.perf_counter() - started) * 1000
            broker = f"{LOOPBACK}:{real.broker_ports['broker-a']}"
            pids = [server.process.pid for server in real.servers]
            yield Running(real.endpoints, broker, pids, launch_ms)


@contextmanager
def floor() -> Iterator[Running]:
    """A server that only answers. It is its own name server."""
    with subprocess.Popen([LOAD, "floor"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            address = json.loads(process.stdout.readline())["address"]
            yield Running(Endpoints("minimq", address, None, None), address, [process.pid], 0)
        finally:
            process.kill()


def load(*arguments: object) -> Any:
    """Runs one command of the load generator, and returns its figures."""
    done = subprocess.run(
        [LOAD, *map(str, arguments)], capture_output=True, text=True, timeout=600, check=False
    )
    if done.returncode:
        raise HarnessError(f"minimq-bench {arguments[0]} failed: {done.stderr}")
    return json.loads(done.stdout)


def _status(process: Path, key: str) -> int:
    try:
        lines = (process / "status").read_text().splitlines()
    except OSError:
        return 0  # A thread that has just ended.
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))
