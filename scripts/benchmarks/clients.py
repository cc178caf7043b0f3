"""What real clients wait for and achieve, from the `measure` script of each suite that has one."""

import os
import subprocess
from collections.abc import Iterator

from harness.paths import CACHE, ROOT
from harness.process import HarnessError

from .report import Row
from .servers import MINIMQ, Bench, Running

TARGETS_MS = {
    "consumer before its topic": 1000,
    "consumer just before the send": 1000,
    "consumer after the send": 1000,
    "waiting consumer": 1000,
    "ordered successor": 2000,
}

Figures = dict[tuple[str, str], tuple[float, str]]


def measure(bench: Bench) -> Iterator[Row]:
    with bench.minimq(bench.folder()) as server:
        mini = _figures(bench, server)
    with bench.rocketmq(proxy=True) as server:
        real = _figures(bench, server)
    for (client, name), (value, unit) in mini.items():
        other, _ = real.get((client, name), (None, unit))
        yield Row(f"{client}: {name}", unit, value, other, at_most=TARGETS_MS.get(name))


def _figures(bench: Bench, server: Running) -> Figures:
    figures: Figures = {}
    for script in sorted(ROOT.glob("tests/*/measure")):
        home = bench.folder()
        env = {
            **os.environ,
            **server.endpoints.environment(),
            "MINIMQ_BIN": str(MINIMQ),
            "TEST_CACHE": str(CACHE),
            "TEST_HOME": str(home),
            "TEST_RESULTS": str(home / "results.tsv"),
        }
        done = subprocess.run(
            ["bash", script],
            cwd=script.parent,
            env=env,
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        if done.returncode:
            raise HarnessError(f"{script} failed on {server.endpoints.server}:\n{done.stderr}")
        for line in done.stdout.splitlines():
            if line.count("\t") == 3:
                client, name, value, unit = line.split("\t")
                figures[client, name] = (
                    float(value),
                    unit.replace("per second", "/s"),
                )
    return figures
