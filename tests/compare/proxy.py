"""A gRPC client that sends any request, with the schema of Apache's Python SDK."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterator
from concurrent import futures

import grpc
from google.protobuf import json_format
from rocketmq.grpc_protocol import service_pb2, service_pb2_grpc

from operation import LONG_MS, Json
from signing import Metadata

_PATIENCE_SECONDS = 20
# For a call to reach its server, or an answer that is on its way to be read.
_TRANSIT_SECONDS = 0.2
_SERVICE = service_pb2.DESCRIPTOR.services_by_name["MessagingService"]
METHODS: list[str] = [method.name for method in _SERVICE.methods]


class ProxyClient:
    def __init__(self, address: str, client_id: str) -> None:
        self._channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        self._stub = service_pb2_grpc.MessagingServiceStub(self._channel)
        headers = {"client-id": client_id, "language": "JAVA", "client-version": "5.2.2"}
        self._metadata = [(f"x-mq-{name}", value) for name, value in headers.items()]
        self._streams: list[tuple[queue.Queue[Json], Json]] = []
        self._commands: list[Json] = []
        self._held: futures.Future[Json] | None = None

    def close(self) -> None:
        for commands, _ in self._streams:
            commands.put(None)
        self._channel.close()

    def take_commands(self) -> list[Json]:
        """Those that have come over Telemetry since the last call."""
        return [self._commands.pop(0) for _ in range(len(self._commands))]

    def hold(self, method: str, fields: Json, credentials: Metadata) -> None:
        """Starts this client's one long poll."""
        pool = futures.ThreadPoolExecutor(1)
        self._held = pool.submit(self.call, method, fields, credentials, LONG_MS // 1000)
        pool.shutdown(wait=False)
        time.sleep(_TRANSIT_SECONDS)

    def take_held_reply(self) -> Json:
        if not self._held:
            return None
        # Neither server serves this. Its refusal shows that it has dealt with what came before.
        self.call("GetOffset", {}, [])
        if not futures.wait([self._held], _TRANSIT_SECONDS).done:
            return None
        held, self._held = self._held, None
        return held.result()

    def call(
        self, method: str, fields: Json, credentials: Metadata, patience: int = _PATIENCE_SECONDS
    ) -> Json:
        metadata = self._metadata + credentials
        request = getattr(service_pb2, _SERVICE.methods_by_name[method].input_type.name)()
        json_format.ParseDict(fields, request)
        try:
            if method == "Telemetry":
                return self._open_telemetry(request, metadata)
            send = getattr(self._stub, method)
            response = send(request, metadata=metadata, timeout=patience)
            return _merge(response) if isinstance(response, Iterator) else _plain(response)
        except grpc.RpcError as error:
            return {"status": {"code": f"gRPC {error.code().name}", "message": error.details()}}

    def _open_telemetry(self, command: Json, metadata: Metadata) -> Json:
        commands: queue.Queue[Json] = queue.Queue()
        commands.put(command)
        answers = self._stub.Telemetry(iter(commands.get, None), metadata=metadata)
        self._streams.append((commands, answers))
        settings = _plain(next(answers))
        threading.Thread(target=self._listen, args=(answers,), daemon=True).start()
        return settings

    def _listen(self, answers: Iterator[Json]) -> None:
        with contextlib.suppress(grpc.RpcError):
            for command in answers:
                self._commands.append(_plain(command))


def _plain(message: Json) -> Json:
    return json_format.MessageToDict(message, preserving_proto_field_name=True)


def _merge(stream: Iterator[Json]) -> Json:
    merged: dict[str, Json] = {}
    for part in map(_plain, stream):
        if "message" in part:
            merged.setdefault("messages", []).append(part.pop("message"))
        merged |= part
    return merged
