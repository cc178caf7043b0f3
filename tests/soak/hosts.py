"""The processes that hold clients: a JVM holds many, and a Go process one.

A host reads commands, and reports each once it has succeeded. If one fails, the host exits.

    join CLIENT KIND TOPIC GROUP              join CLIENT
    send CLIENT NUMBER KEY DUE_MILLIS BODY    send NUMBER
    leave CLIENT                              leave CLIENT

A body is NUMBER:INTENT:PADDING. A consumer reports `got NUMBER GROUP CRC32 MICROS` before it
acknowledges a message, and fails the first attempt at one whose intent is `retry`.
"""

import os
import queue
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harness.maven import QUICK_JVM

HOME = Path(os.environ["TEST_HOME"])
GO = [str(HOME / "go-host")]
JVM = ["java", *QUICK_JVM, "-Xmx512m", f"-Duser.home={HOME}", "-Drocketmq.log.level=WARN"]
# On a busy machine, a connection takes seconds, and one late answer must not close it.
JVM += ["-Dcom.rocketmq.remoting.client.connect.timeout=120000"]
JVM += ["-Dcom.rocketmq.remoting.client.closeSocketIfTimeout=false", "Host"]

Reports = queue.SimpleQueue[tuple["Host", list[str]]]


class Host:
    def __init__(self, command: list[str], variables: Mapping[str, str], reports: Reports) -> None:
        self.is_doomed = False
        with (HOME / "clients.log").open("ab") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **variables, "HOME": str(HOME)},
                bufsize=0,
            )
        threading.Thread(target=self._read, args=(reports,), daemon=True).start()

    def tell(self, *words: object) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Its `exit` is on the way.
            self._process.stdin.write(f"{' '.join(map(str, words))}\n".encode())

    def kill(self) -> None:
        self.is_doomed = True
        self._process.kill()

    def _read(self, reports: Reports) -> None:
        assert self._process.stdout
        with open(self._process.stdout.fileno(), errors="replace", closefd=False) as lines:
            for line in lines:
                if line.endswith("\n") and line.strip():
                    reports.put((self, line.split()))
        reports.put((self, ["exit", str(self._process.wait())]))
