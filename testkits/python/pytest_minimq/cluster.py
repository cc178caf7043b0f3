"""A cluster and its controls."""

import base64
import json
import os
from collections.abc import Sequence
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection, HTTPException
from typing import Any, Self, Unpack
from urllib.parse import quote, urlencode, urlsplit

from ._server import Server
from .model import (
    Condition,
    Duration,
    FaultKind,
    FaultOptions,
    Filter,
    Group,
    Message,
    MinimqError,
    NewMessage,
    Operation,
    SendOptions,
    Topic,
    WaitOptions,
)


class Cluster:
    """`namesrv_addr` is for Remoting clients, `grpc_addr` for the 5.x SDKs."""

    def __init__(self, url: str, *, token: str | None = None) -> None:
        """Attaches to a cluster that is running. The token defaults to `MINIMQ_TOKEN`."""
        self.url = url
        self._token = token or os.environ.get("MINIMQ_TOKEN")
        self._server: Server | None = None
        status = self.request("GET", "/api/status")
        self.namesrv_addr: str = status["namesrv"]
        self.grpc_addr: str = status["grpc"]

    @classmethod
    def start(cls, *flags: str, token: str | None = None) -> Self:
        """Starts a cluster in memory and on free ports. The flags are those of `minimq up`."""
        server = Server(flags, token)
        try:
            url, token = server.await_ready()
            cluster = cls(url, token=token)
        except BaseException:
            server.stop()
            raise
        cluster._server = server
        return cluster

    def close(self) -> None:
        """Stops the cluster, if this object started it."""
        if self._server:
            self._server.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def env(self) -> dict[str, str]:
        """The variables that `minimq run` sets."""
        return {
            "NAMESRV_ADDR": self.namesrv_addr,
            "ROCKETMQ_ENDPOINTS": self.grpc_addr,
            "MINIMQ_URL": self.url,
            **({"MINIMQ_TOKEN": self._token} if self._token else {}),
        }

    def seed(
        self,
        *topics: str | Topic,
        groups: Sequence[str | Group] = (),
        messages: Sequence[NewMessage] = (),
    ) -> None:
        """Creates these, and adds them to the state that `reset` returns to."""
        seed = {"topics": _named(topics), "groups": _named(groups), "messages": messages}
        self.request("POST", "/api/seed", seed)

    def reset(self) -> None:
        """Returns to the seeded state. Clients stay connected."""
        self.request("POST", "/api/reset")

    def send(self, topic: str, body: str | bytes, **options: Unpack[SendOptions]) -> Message:
        sent = self.request("POST", "/api/messages", {"topic": topic, "body": body, **options})
        return Message._from_json(sent)

    def messages(self, **search: Unpack[Filter]) -> list[Message]:
        """Reads without consuming, oldest first."""
        return self._read("/api/messages", search)

    def dead_letters(self, **search: Unpack[Filter]) -> list[Message]:
        return self._read("/api/dead-letters", search)

    def wait(self, condition: Condition, **options: Unpack[WaitOptions]) -> list[Message]:
        """Returns the messages that met the condition. A timeout reports the nearest misses."""
        __tracebackhide__ = True
        outcome = self.request("POST", "/api/wait", {"for": condition, **options})
        return [Message._from_json(message) for message in outcome["messages"]]

    def advance(self, by: Duration) -> None:
        """Skips time: delays, retries and transaction checks fire in order."""
        self.request("POST", "/api/clock/advance", {"by": by})

    def advance_until(self, condition: Condition, **options: Unpack[WaitOptions]) -> list[Message]:
        """Like `wait`, but skips from deadline to deadline meanwhile."""
        __tracebackhide__ = True
        until = {"for": condition, **options}
        outcome = self.request("POST", "/api/clock/advance", {"until": until})
        return [Message._from_json(message) for message in outcome["messages"]]

    def inject(self, on: Operation, fault: FaultKind, **options: Unpack[FaultOptions]) -> None:
        """Makes clients' requests fail, `times` times or until cleared."""
        self.request("POST", "/api/faults", {"on": on, "fault": fault, **options})

    def clear_faults(self) -> None:
        self.request("DELETE", "/api/faults")

    def stop_broker(self, name: str) -> None:
        self.request("POST", f"/api/brokers/{quote(name, safe='')}/stop")

    def start_broker(self, name: str) -> None:
        self.request("POST", f"/api/brokers/{quote(name, safe='')}/start")

    def report(self) -> str:
        """What has happened since the last reset."""
        return str(self.request("GET", "/api/report"))

    def request(self, method: str, path: str, body: object = None) -> Any:
        """Calls any route of the HTTP API, and returns its JSON or text."""
        __tracebackhide__ = True
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        content = None if body is None else json.dumps(body, default=_encode)
        try:
            with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
                connection.request(method, path, content, headers)
                response = connection.getresponse()
                text = response.read().decode()
        except (OSError, HTTPException) as error:
            raise MinimqError("connection", f"no answer from {self.url}: {error}") from error
        answer = json.loads(text) if "json" in response.getheader("Content-Type", "") else text
        if response.status < 400:
            return answer
        if isinstance(answer, dict):
            raise MinimqError(answer["kind"], answer["error"])
        raise MinimqError("connection", f"{self.url} answered {response.status}: {text}")

    def _read(self, path: str, search: Filter) -> list[Message]:
        query: dict[str, object] = {**search}
        newest_first: list[Message] = []
        while True:
            page = self.request("GET", f"{path}?{urlencode(query)}")
            newest_first += map(Message._from_json, page["items"])
            if page["next"] is None:
                return newest_first[::-1]
            query["cursor"] = page["next"]


def _named(items: Sequence[object]) -> list[object]:
    return [{"name": item} if isinstance(item, str) else item for item in items]


def _encode(value: object) -> object:
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    raise TypeError(f"minimq cannot take a {type(value).__name__}")
