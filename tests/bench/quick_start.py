"""RocketMQ's quick start: a name server, a broker and a proxy, `mqadmin`, a first message."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median

from harness.home import Home, booted
from harness.maven import class_path
from harness.process import HarnessError
from harness.rocketmq import POM

from report import Row
from servers import Bench, Running

_CREATE = ("updateTopic", "-c", "DefaultCluster", "-t", "TestTopic")
_SEND = ("sendMessage", "-t", "TestTopic", "-p", "hello")

Admin = Callable[[Sequence[str]], str]


def measure(bench: Bench) -> Iterator[Row]:
    libraries = class_path(POM)
    with bench.rocketmq(proxy=True) as real:
        home = bench.folder()
        command = ["java", f"-Duser.home={home}", "-cp", libraries]
        command += ["org.apache.rocketmq.tools.command.MQAdminStartup"]
        variables = {
            **os.environ,
            "NAMESRV_ADDR": real.endpoints.namesrv,
            "ROCKETMQ_HOME": str(home),
        }
        real_figures = _use(
            real, lambda it: subprocess.check_output([*command, *it], env=variables, text=True)
        )
    runs = [_on_minimq(bench) for _ in range(11)]
    first_ms, mib, admin_ms = (median(figures) for figures in zip(*runs, strict=True))
    yield Row("From the three scripts to a first message", "ms", first_ms, real_figures[0], 50)
    yield Row("Their memory then", "MiB", mib, real_figures[1], 20)
    yield Row("`mqadmin updateTopic`", "ms", admin_ms, real_figures[2], 50)


def _on_minimq(bench: Bench) -> tuple[float, float, float]:
    with Home(bench.binary, bench.folder()) as home:
        started = time.perf_counter()
        # One after the other, as RocketMQ's are started.
        booted(home.start_namesrv())
        booted(home.start_broker("broker-a"))
        booted(home.start_proxy())
        launch_ms = (time.perf_counter() - started) * 1000
        pids = [server.process.pid for server in home.servers]
        running = Running(home.endpoints, "", pids, launch_ms)
        return _use(running, lambda it: home.run("mqadmin", *it).stdout)


def _use(servers: Running, admin: Admin) -> tuple[float, float, float]:
    def timed(arguments: Sequence[str], success: str) -> float:
        started = time.perf_counter()
        if success not in (output := admin(arguments)):
            raise HarnessError(f"mqadmin {arguments[0]} failed: {output}")
        return (time.perf_counter() - started) * 1000

    first_ms = servers.launch_ms + timed(_CREATE, "success") + timed(_SEND, "SEND_OK")
    mib = servers.resident_mib()
    return first_ms, mib, median(timed(_CREATE, "success") for _ in range(5))
