"""What a container engine would do with the Dockerfile, by hand.

This process is the host. It has a loopback interface and nothing else. Whatever it starts ends
with it, because it is the first process of its PID namespace.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE, Popen

ROOT = Path(__file__).resolve().parents[2]
SCRATCH = Path(os.environ["TEST_HOME"])
DOCKERFILE = (ROOT / "Dockerfile").read_text()
ANY_USER = "54321"


class Network:
    """A container's network namespace."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._holder = Popen(
            ["unshare", "--net", "sh", "-c", "echo made; exec cat"], stdin=PIPE, stdout=PIPE
        )
        _await_output(self._holder)
        self.enter = ["nsenter", "--net", "--target", str(self._holder.pid)]
        self._ip("link set lo up")

    def join(self, other: "Network") -> None:
        self._ip(f"link add eth0 type veth peer name eth0 netns {other._holder.pid}")
        for network in (self, other):
            network._ip(f"address add {network.address}/24 dev eth0")
            network._ip("link set eth0 up")

    def publish(self, ports: Mapping[int, int]) -> None:
        """Forwards each port of the host to one in here."""
        inner = [f"{host}.socket={self.address}:{port}" for host, port in ports.items()]
        outer = [f"127.0.0.1:{host}={host}.socket" for host in ports]
        forward = [sys.executable, str(Path(__file__).with_name("forward.py"))]
        for command in ([*self.enter, *forward, *inner], [*forward, *outer]):
            _await_output(Popen(command, stdout=PIPE, cwd=SCRATCH))

    def _ip(self, command: str) -> None:
        subprocess.run([*self.enter, "ip", *command.split()], check=True)


class Container:
    """The image's files as the root directory, run by a user that the image does not know."""

    def __init__(self, name: str, network: Network, environment: Mapping[str, str]) -> None:
        self.root = SCRATCH / name
        lay_out = [str(ROOT / "scripts/image-root"), os.environ["MINIMQ_BIN"], str(self.root)]
        subprocess.run(lay_out, check=True)
        self._variables: dict[str, str] = {
            "PATH": "/usr/local/bin",
            **dict(re.findall(r"^ENV (\w+)=(.*)", DOCKERFILE, re.MULTILINE)),
            **environment,
        }
        self._enter = [*network.enter, "unshare", f"--map-user={ANY_USER}"]
        self._enter += ["--pid", "--fork", "--kill-child"]
        self._enter += [f"--root={self.root}", f"--wd={instruction('WORKDIR')}"]

    def start(self, *flags: str) -> Popen[bytes]:
        command = json.loads(instruction("ENTRYPOINT")) + json.loads(instruction("CMD"))
        process = self._spawn([*command, *flags])
        _await_output(process)
        return process

    def is_healthy(self) -> bool:
        check = self._spawn(json.loads(instruction("HEALTHCHECK").partition("CMD")[2]))
        check.communicate()
        return check.returncode == 0

    def ready_file(self) -> str:
        return (self.root / self._variables["MINIMQ_READY_FILE"].lstrip("/")).read_text()

    def _spawn(self, command: Sequence[str]) -> Popen[bytes]:
        path = f"{self._variables['PATH']}:{os.environ['PATH']}"
        return Popen([*self._enter, *command], env={**self._variables, "PATH": path}, stdout=PIPE)


def instruction(name: str) -> str:
    """The last one in the Dockerfile, which is of its final stage."""
    return str(re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[-1])


def application(enter: Sequence[str], namesrv: str, *arguments: str) -> Popen[bytes]:
    command = [*enter, sys.executable, str(ROOT / "tests/support/application.py"), *arguments]
    return Popen(command, env={**os.environ, "NAMESRV_ADDR": namesrv})


def _await_output(process: Popen[bytes]) -> None:
    if process.stdout is None or not process.stdout.readline():
        raise RuntimeError(f"{process.args!r} did not start")
