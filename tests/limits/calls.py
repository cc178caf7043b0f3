"""A bare gRPC client, which can also leave a call unfinished or unread."""

import itertools
import struct
from dataclasses import dataclass, field
from urllib.parse import unquote

import h2.config
import h2.connection
import h2.events

from remoting import Address, Socket

OK, INTERNAL_ERROR = 20000, 50001
_clients = itertools.count()


def proto(*fields: tuple[int, bytes | str | int]) -> bytes:
    """Encodes pairs of a tag and a value."""

    def varint(number: int) -> bytes:
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    def encode(tag: int, value: bytes | str | int) -> bytes:
        if isinstance(value, int):
            return varint(tag << 3) + varint(value)
        content = value.encode() if isinstance(value, str) else value
        return varint(tag << 3 | 2) + varint(len(content)) + content

    return b"".join(encode(*pair) for pair in fields)


def promise(length: int) -> bytes:
    return struct.pack(">BI", 0, length)


def framed(message: bytes) -> bytes:
    return promise(len(message)) + message


def named(name: str) -> bytes:
    return proto((2, name))


def message(topic: str, body: bytes = b"body", transaction: bool = False) -> bytes:
    """A SendMessageRequest. Two in a row are a batch."""
    system = proto((3, "id"), (6, 4 if transaction else 1))
    return proto((1, proto((1, named(topic)), (3, system), (4, body))))


def receive(topic: str, group: str) -> bytes:
    queue, minute = proto((1, named(topic))), proto((1, 60))
    return proto((1, named(group)), (2, queue), (4, 32), (5, minute), (7, minute))


@dataclass
class Answer:
    data: bytearray = field(default_factory=bytearray)
    failure: str = ""
    is_complete: bool = False

    def has(self, code: int) -> bool:
        """Every response starts with its status, and that with its code."""
        return proto((1, code)) in self.data[:16]


class Grpc(Socket):
    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.id = f"client-{next(_clients)}"
        self.answers: dict[int, Answer] = {}
        self.http2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        self.http2.initiate_connection()
        self._flush()

    def start(self, method: str, data: bytes, end: bool = True) -> int:
        """Sends as far as the server listens, and returns the call's number."""
        stream: int = self.http2.get_next_available_stream_id()
        path = f"/apache.rocketmq.v2.MessagingService/{method}"
        target = {":method": "POST", ":scheme": "http", ":authority": "minimq", ":path": path}
        self.http2.send_headers(stream, [*target.items(), ("x-mq-client-id", self.id)])
        answer = self.answers[stream] = Answer()
        rest = memoryview(data)
        while rest and not answer.is_complete:
            window = self.http2.local_flow_control_window(stream)
            if room := min(window, self.http2.max_outbound_frame_size):
                self.http2.send_data(stream, bytes(rest[:room]), end and room >= len(rest))
                rest = rest[room:]
            else:
                self.listen()
        self._flush()
        return stream

    def finish(self, stream: int) -> Answer:
        while not self.answers[stream].is_complete:
            self.listen()
        return self.answers.pop(stream)

    def call(self, method: str, request: bytes) -> Answer:
        return self.finish(self.start(method, framed(request)))

    def ok(self, method: str, request: bytes) -> Answer:
        answer = self.call(method, request)
        assert answer.has(OK), (answer.failure, answer.data[:300])
        return answer

    def listen(self) -> None:
        self._flush()
        if not (data := self.socket.recv(1 << 16)):
            raise ConnectionError("the server hung up")
        for event in self.http2.receive_data(data):
            if isinstance(event, h2.events.DataReceived):
                self.answers[event.stream_id].data += event.data
                self.http2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                failure = dict(event.headers).get("grpc-message", "")
                self.answers[event.stream_id].failure = unquote(failure)
            elif isinstance(event, h2.events.StreamEnded | h2.events.StreamReset):
                self.answers.get(event.stream_id, Answer()).is_complete = True

    def _flush(self) -> None:
        self.socket.sendall(self.http2.data_to_send())
