"""Runs suites, a few at a time, and reports on them."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import results
from .paths import CACHE, RESULTS
from .process import HarnessError
from .suites import Suite

# A suite exits with this where the machine forbids what it needs, after a line that says what.
_CANNOT_RUN_HERE = 77
_FAILURE = re.compile(r"FAIL|panicked|not ok |Traceback|✖")
_EXCERPT_LINES = 15


@dataclass(frozen=True)
class Outcome:
    suite: str
    status: str
    """`ok`, `FAILED` or `skipped`."""
    passed: int = 0
    failed: int = 0
    seconds: float = 0
    note: str = ""
    failures: tuple[str, ...] = ()
    """The scenarios that failed, where the suite names them."""
    excerpt: str = ""
    """What a failed suite printed about that."""

    def summary(self) -> str:
        checks = self.passed + self.failed
        detail = f"{self.passed}/{checks}" if checks else ""
        line = f"{self.status:8}{self.suite:22}{detail:>9}{self.seconds:7.0f} s  {self.note}"
        return line.rstrip()


class _Run:
    """One suite under way. It leads a process group, so that it can be ended as a whole."""

    def __init__(self, suite: Suite, scratch: Path, environment: Mapping[str, str]) -> None:
        self._suite = suite
        self._server = environment["TEST_SERVER"]
        folder = scratch / suite.name.replace(":", "-")
        (folder / "home").mkdir(parents=True)
        self._log = folder / "output.log"
        self._results = folder / "results.tsv"
        self._started = time.monotonic()
        env = {
            **environment,
            "TEST_CACHE": str(CACHE),
            "TEST_HOME": str(folder / "home"),
            "TEST_RESULTS": str(self._results),
        }
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                ["bash", str(suite.script)],
                cwd=suite.script.parent,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_over(self) -> bool:
        return self._process.poll() is not None or self._seconds() > self._suite.limit_seconds

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def finish(self) -> Outcome:
        status = self._process.poll()
        self.kill()
        print(f"\n=== {self._suite.name} ===")
        output = self._log.read_text(errors="replace")
        print(output, end="", flush=True)

        if status == _CANNOT_RUN_HERE:
            return _skipped(self._suite, output.splitlines()[-1])
        note = f"exit status {status}" if status else ""
        if status is None:
            note = f"stopped at its limit of {self._suite.limit_seconds} s"
        try:
            rows = results.read(self._results)
        except HarnessError as error:
            rows, note = [], str(error)
        # The compatibility table is made from these copies, so a partial run leaves them alone.
        if rows and not os.environ.get("SCENARIOS"):
            RESULTS.mkdir(parents=True, exist_ok=True)
            shutil.copy(self._results, RESULTS / f"{self._suite.name}.{self._server}.tsv")

        # A suite that lists no scenarios, or fails without naming one, counts as one check.
        failures = tuple(row.scenario for row in rows if row.outcome == "fail")
        name, passed, seconds = self._suite.name, len(rows) - len(failures), self._seconds()
        if note or failures:
            failed, excerpt = len(failures) or 1, _excerpt(output)
            return Outcome(name, "FAILED", passed, failed, seconds, note, failures, excerpt)
        return Outcome(name, "ok", passed or 1, 0, seconds)

    def _seconds(self) -> float:
        return time.monotonic() - self._started


def _excerpt(output: str) -> str:
    """From the first line that tells of a failure, or else the last lines."""
    lines = output.splitlines()
    start = next((at for at, line in enumerate(lines) if _FAILURE.search(line)), None)
    return "\n".join((lines[-_EXCERPT_LINES:] if start is None else lines[start:])[:_EXCERPT_LINES])


def skip(suite: Suite) -> Outcome:
    """The outcome of a suite whose toolchain is missing."""
    return _skipped(suite, f"needs {', '.join(suite.missing_commands())}")


def _skipped(suite: Suite, note: str) -> Outcome:
    """CI may not skip anything."""
    if os.environ.get("CI") == "true":
        return Outcome(suite.name, "FAILED", failed=1, note=note)
    return Outcome(suite.name, "skipped", note=note)


def run_all(
    suites: Sequence[Suite], jobs: int, scratch: Path, environment: Mapping[str, str]
) -> list[Outcome]:
    CACHE.mkdir(parents=True, exist_ok=True)
    waiting = list(suites)
    running: list[_Run] = []
    outcomes = []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                print(f"starting {waiting[0].name}", flush=True)
                running.append(_Run(waiting.pop(0), scratch, environment))
            time.sleep(0.05)
            for run in [run for run in running if run.is_over()]:
                running.remove(run)
                outcomes.append(run.finish())
    finally:
        for run in running:
            run.kill()
    return outcomes
