"""The clients: which there are, where each runs, and how they come and go."""

import queue
import random
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from harness.process import HarnessError

from hosts import GO, HOME, JVM, Host, Reports
from ledger import Ledger


@dataclass(frozen=True)
class Client:
    id: str
    kind: str
    topic: str
    group: str
    host: Host


class Crowd:
    def __init__(self, variables: Mapping[str, str], ledger: Ledger, dice: random.Random) -> None:
        self._variables, self._ledger, self._dice = variables, ledger, dice
        self._reports = Reports()
        self._hosts: dict[Host, set[str]] = {}
        """Those that run, with every client that each has had."""
        self._jvms: list[Host] = []
        self.clients: list[Client] = []
        self.busy: set[str] = set()
        """The clients that are still joining or leaving."""
        self.counts: Counter[str] = Counter()

    def _start(self, command: list[str]) -> Host:
        host = Host(command, self._variables, self._reports)
        self._hosts[host] = set()
        return host

    def start_jvm(self) -> None:
        self._jvms.append(self._start(JVM))

    def join(self, kind: str, topic: str, group: str) -> None:
        self.counts["joined"] += 1
        host = self._start(GO) if kind.startswith("go-") else self._dice.choice(self._jvms)
        client = Client(f"{kind}-{self.counts['joined']}", kind, topic, group, host)
        self.clients.append(client)
        self._hosts[host].add(client.id)
        self.busy.add(client.id)
        # A producer's group is its own, unless its successor has to answer its checks.
        host.tell("join", client.id, kind, topic, group or client.id)

    def replace_one(self) -> None:
        client = self._dice.choice(self.clients)
        if client.host not in self._jvms and self._dice.random() < 0.5:
            self._kill(client.host)
            return
        self._dismiss(client)
        self.join(client.kind, client.topic, client.group)

    def kill_jvm(self) -> None:
        self._kill(self._jvms.pop(0))

    def dismiss_all(self) -> None:
        for client in list(self.clients):
            self._dismiss(client)

    def kill_all(self) -> None:
        for host in self._hosts:
            host.kill()

    def _dismiss(self, client: Client) -> None:
        self.clients.remove(client)
        self.busy.add(f"{client.id} leaving")
        # The Go client's Shutdown can panic if a message arrives meanwhile.
        client.host.is_doomed = client.kind == "go-push"
        client.host.tell("leave", client.id)

    def _kill(self, host: Host) -> None:
        host.kill()
        for client in [client for client in self.clients if client.host is host]:
            self.counts["killed"] += 1
            self.clients.remove(client)
            self.join(client.kind, client.topic, client.group)

    def listen(self, seconds: float) -> None:
        """Lets that time pass, and takes in what the hosts have reported."""
        time.sleep(seconds)
        with suppress(queue.Empty):
            while True:
                self._hear(*self._reports.get_nowait())

    def _hear(self, host: Host, words: list[str]) -> None:
        match words:
            case ["got", number, group, checksum, micros]:
                self._ledger.arrive(int(number), group, int(checksum), int(micros) / 1e6)
            case ["send", number]:
                self._ledger.acknowledge(int(number))
            case ["join", client]:
                self.busy.discard(client)
            case ["leave", client]:
                self.busy.discard(f"{client} leaving")
                if client.startswith("go-"):
                    host.kill()
            case ["exit", status] if not host.is_doomed:
                log = (HOME / "clients.log").read_text(errors="replace")
                raise HarnessError(f"a host exited with status {status}:\n{log[-4000:]}")
            case ["exit", _]:
                gone = self._hosts.pop(host)
                self.busy = {task for task in self.busy if task.split()[0] not in gone}
                self._ledger.write_off(gone)
