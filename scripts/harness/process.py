"""Child processes: waiting for them, stopping them, and finding ports for them."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

LOOPBACK = "127.0.0.1"


class HarnessError(Exception):
    """A failure that is explained by its message, without a traceback."""


class Server:
    """A server process whose output goes to a log file."""

    def __init__(
        self, name: str, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env
            )

    def check_alive(self) -> None:
        status = self.process.poll()
        if status is not None:
            raise HarnessError(f"{self.name} exited with status {status}:\n{self.log_tail()}")

    def wait_until(self, ready: Callable[[], bool], seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            self.check_alive()
            if time.monotonic() > deadline:
                raise HarnessError(f"{self.name} not ready after {seconds} s:\n{self.log_tail()}")
            time.sleep(0.02)

    def stop(self, grace_seconds: float = 60) -> None:
        self.process.terminate()
        try:
            self.process.wait(grace_seconds)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-30:])


@contextmanager
def busy_cores() -> Iterator[None]:
    """Keeps a spinning process on every core. They end by themselves if this one is killed."""
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: pass"
    spinners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def exit_on_sigterm() -> None:
    """Makes SIGTERM unwind the stack as Ctrl-C does, so that children get stopped."""
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))


@contextmanager
def as_command(name: str, *explained: type[Exception]) -> Iterator[None]:
    """Ends without a traceback on Ctrl-C, a HarnessError, or one of these errors."""
    explained = (HarnessError, *explained)
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(130)
    except explained as error:
        sys.exit(f"{name}: {error}")


def free_ports(count: int) -> int:
    """Returns the first of `count` consecutive free ports.

    They lie below the range that the kernel gives to outgoing connections, one of which
    could otherwise take a port in the seconds that a JVM needs before it listens.
    """
    while True:
        first = random.randrange(20000, 32000)
        if all(_is_free(port) for port in range(first, first + count)):
            return first


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
