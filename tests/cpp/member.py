"""A push consumer in a process of its own, so that it can be killed. Its group is its topic."""

import os
import sys
import threading
from subprocess import PIPE, Popen

from fixture import Delivery, listen
from scenario import Inbox

Deliveries = Inbox[tuple[Popen[str], str]]


def start(topic: str, deliveries: Deliveries, orderly: bool = False) -> Popen[str]:
    """Starts a member, which puts itself and each body that it consumes in `deliveries`."""
    command = [sys.executable, __file__, topic, str(orderly)]
    member = Popen(command, stdin=PIPE, stdout=PIPE, text=True)

    def relay() -> None:
        for line in member.stdout or ():
            deliveries.put((member, line.strip()))

    threading.Thread(target=relay).start()
    return member


def _consume(topic: str, orderly: bool) -> None:
    def show(delivery: Delivery) -> bool:
        print(delivery.body, flush=True)
        return False

    listen(topic, group=topic, fails=show, orderly=orderly)
    # Standard input closes when the parent ends, however it ends.
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    _consume(sys.argv[1], sys.argv[2] == "True")
