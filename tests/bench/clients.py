"""What real clients wait for and achieve, from the `measure` script of each suite that has one."""

import os
import subprocess
from collections.abc import Iterator

from harness.paths import CACHE, ROOT
from harness.process import HarnessError

from report import Row
from servers import Bench, Running, floor

TARGETS_MS = {
    "consumer before its topic": 1000,
    "consumer just before the send": 1000,
    "consumer after the send": 1000,
    "waiting consumer": 1000,
    "ordered successor": 2000,
}

Figures = dict[tuple[str, str], tuple[float, str]]


def first_messages(bench: Bench) -> Iterator[Row]:
    def figures(server: Running) -> Figures:
        suites = sorted(script.parent.name for script in ROOT.glob("tests/*/measure"))
        return {key: value for suite in suites for key, value in _run(bench, server, suite).items()}

    with bench.minimq(bench.folder()) as server:
        mini = figures(server)
    with bench.rocketmq(proxy=True) as server:
        real = figures(server)
    for (client, name), (value, unit) in mini.items():
        other, _ = real.get((client, name), (None, unit))
        yield Row(f"{client}: {name}", unit, value, other, at_most=TARGETS_MS.get(name))


def under_a_kit(bench: Bench) -> Iterator[Row]:
    with bench.minimq(None) as server:
        mini = _by_name(_run(bench, server, "java", "kit"))
    with bench.rocketmq(proxy=False) as server:
        real = _by_name(_run(bench, server, "java", "kit"))
    for wait in ("settled", "drained", "consumed"):
        name = f"A test that waits for `{wait}`, beside its floor"
        yield Row(name, "µs", mini[wait], mini["floor"], at_most=1.5 * mini["floor"])
    yield Row("A consumer's first message", "ms", mini["first"], real["first"], at_most=500)
    yield Row("The example suite", "ms", mini["suite"], real["suite"], times=15, plotted=True)


def go_load(bench: Bench) -> Iterator[Row]:
    def figures(server: Running, test: str = "TestLoad") -> dict[str, float]:
        return _by_name(_run(bench, server, "go", f"-test.run={test}"))

    with bench.minimq(bench.folder()) as server:
        mini = figures(server)
    with bench.rocketmq(proxy=False) as server:
        real = figures(server)
    with floor() as server:
        least = figures(server, "TestLoadSends")
    yield Row("Sends", "/s", mini["sends"], real["sends"], times=3.5)
    yield Row("The same, beside the floor", "/s", mini["sends"], least["sends"], times=0.85)
    yield Row("Pulled messages", "/s", mini["pulls"], real["pulls"], times=3)
    name = "Send to a waiting consumer, median"
    yield Row(name, "µs", mini["delivery"], real["delivery"], times=10)


def _by_name(figures: Figures) -> dict[str, float]:
    return {name: value for (_, name), (value, _) in figures.items()}


def _run(bench: Bench, server: Running, suite: str, *arguments: str) -> Figures:
    script, home = ROOT / "tests" / suite / "measure", bench.folder()
    env = {
        **os.environ,
        **server.endpoints.environment(),
        "MINIMQ_BIN": str(bench.binary),
        "TEST_CACHE": str(CACHE),
        "TEST_HOME": str(home),
        "TEST_RESULTS": str(home / "results.tsv"),
    }
    done = subprocess.run(
        ["bash", str(script), *arguments],
        cwd=script.parent,
        env=env,
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )
    if done.returncode:
        output = done.stdout + done.stderr
        raise HarnessError(f"{script} failed on {server.endpoints.server}:\n{output}")
    lines = (line.split("\t") for line in done.stdout.splitlines() if line.count("\t") == 3)
    return {
        (client, name): (float(value), unit.replace("per second", "/s"))
        for client, name, value, unit in lines
    }
