"""A Remoting client that shares no code with minimq, and hides nothing of what it reads."""

import json
import re
import select
import socket
import struct
from collections.abc import Iterator

from catalog import CODES, NAMES
from operation import Json

_PATIENCE_SECONDS = 20
_IS_REPLY, _IS_ONE_WAY = 1, 2
_RECORD = struct.Struct(">IIIiiqqiq4siq4siiqI")
_RECORD_MAGICS = (b"\xda\xa3\x20\xa7", b"\xda\xa3\x20\xab")
_BARE_KEY = re.compile(r"(?<=[{,])\s*(-?\d+|\{[^{}]*\})\s*(?=:)")
# By the code of a broker's question: what a client with nothing to tell answers.
_ANSWERS = {221: b'{"messageQueueTable":{}}', 307: b'{"properties":{}}', 309: b'{"order":false}'}
# Java 5.5 and Go 2.1, whom brokers treat differently.
_CLIENTS = ({"language": "JAVA", "version": 513}, {"language": "GO", "version": 317})


class Connections:
    """The connections of one sequence. While one waits for a reply, all answer their broker."""

    def __init__(self) -> None:
        self._sockets: dict[tuple[str, int], socket.socket] = {}
        self._opaque = 0
        self._notices: list[Json] = []
        self._held: dict[int, Json] = {}
        """By its opaque, the reply to each long poll, or `None` while there is none."""

    def close(self) -> None:
        for connection in self._sockets.values():
            connection.close()

    def call(self, address: str, client: int, code: int, fields: Json, body: bytes) -> Json:
        self._send(address, client, code, fields, body)
        for reply in self._replies(_PATIENCE_SECONDS):
            if reply.pop("opaque", None) == self._opaque:
                return reply
        return {"code": "no reply"}

    def hold(self, address: str, code: int, fields: Json) -> None:
        self._send(address, 0, code, fields, b"")
        self._held[self._opaque] = None
        self._catch_up(address)

    def _catch_up(self, address: str) -> None:
        """Returns once the broker has dealt with what came before."""
        self.call(address, 0, CODES["GET_MAX_OFFSET"], {"topic": "TBW102", "queueId": 0}, b"")

    def held_replies(self, address: str) -> dict[int, Json]:
        """Those that have come since the last call, by the number of their long poll."""
        if self._held:
            self._catch_up(address)
        replies = {number: reply for number, reply in enumerate(self._held.values()) if reply}
        self._held = dict.fromkeys(self._held)
        return replies

    def _send(self, address: str, client: int, code: int, fields: Json, body: bytes) -> None:
        if (address, client) not in self._sockets:
            host, _, port = address.rpartition(":")
            self._sockets[address, client] = socket.create_connection((host, int(port)))
        self._opaque += 1
        header = {"code": code, "flag": 0, "opaque": self._opaque, "extFields": fields}
        _write(self._sockets[address, client], header | _CLIENTS[client], body)

    def take_notices(self) -> list[Json]:
        """The requests that the broker has sent since the last call."""
        list(self._replies(0))
        notices, self._notices = self._notices, []
        return notices

    def _replies(self, seconds: float) -> Iterator[Json]:
        while ready := select.select(list(self._sockets.values()), [], [], seconds)[0]:
            place = next(place for place, known in self._sockets.items() if known is ready[0])
            frame = _read(ready[0])
            if frame is None:
                self._sockets.pop(place).close()
                yield {"code": "hung up", "opaque": self._opaque}
            elif frame["flag"] & _IS_REPLY and frame["opaque"] in self._held:
                opaque = frame.pop("opaque")
                self._held[opaque] = frame
            elif frame["flag"] & _IS_REPLY:
                yield frame
            else:
                reply = {"code": 0, "flag": _IS_REPLY, "opaque": frame.pop("opaque")}
                if not frame["flag"] & _IS_ONE_WAY:
                    _write(ready[0], reply | _CLIENTS[place[1]], _ANSWERS.get(frame["code"], b""))
                self._notices.append(frame | {"code": NAMES[frame["code"]], "client": place[1]})


def _write(connection: socket.socket, header: Json, body: bytes) -> None:
    text = json.dumps(header).encode()
    connection.sendall(struct.pack(">II", 4 + len(text) + len(body), len(text)) + text + body)


def _read(connection: socket.socket) -> Json:
    start = connection.recv(8, socket.MSG_WAITALL)
    if len(start) < 8:
        return None
    length, header_length = struct.unpack(">II", start)
    rest = connection.recv(length - 4, socket.MSG_WAITALL)
    frame = {"extFields": {}} | json.loads(rest[:header_length])
    return frame | _decode_body(rest[header_length:])


def _decode_body(body: bytes) -> dict[str, Json]:
    if body[4:8] in _RECORD_MAGICS:
        return {"messages": list(_records(body))}
    text = body.decode(errors="replace")
    try:
        return {"body": json.loads(_BARE_KEY.sub(_quote, text))}
    except ValueError:
        lines = (line.partition("=") for line in text.splitlines())
        return {"body": {key: value for key, _, value in lines}} if text else {}


def _quote(key: re.Match[str]) -> str:
    """Clients care whether a key is bare, so the mark stays."""
    value = json.loads(key[1])
    parts = [value[name] for name in sorted(value)] if isinstance(value, dict) else [value]
    return json.dumps("bare " + " ".join(map(str, parts)))


def _records(body: bytes) -> Iterator[Json]:
    while body:
        size, magic, *head, length = _RECORD.unpack_from(body)
        names = "crc queueId flag queueOffset position sysFlag bornTimestamp bornIp bornPort"
        names += " storeTimestamp storeIp storePort reconsumeTimes preparedPosition"
        record = dict(zip(names.split(), head, strict=True))
        for host in ("born", "store"):
            ip, port = socket.inet_ntoa(record.pop(f"{host}Ip")), record.pop(f"{host}Port")
            record[f"{host}Host"] = f"{ip}:{port}"
        content, rest = body[_RECORD.size :][:length], body[_RECORD.size + length : size]
        width = 1 + _RECORD_MAGICS.index(magic.to_bytes(4))
        topic_end = width + int.from_bytes(rest[:width])
        yield record | {
            "topic": rest[width:topic_end].decode(),
            "body": content.decode(errors="replace"),
            "properties": decode_properties(rest[topic_end + 2 :].decode()),
        }
        body = body[size:]


def decode_properties(text: str) -> dict[str, str]:
    pairs = (pair.partition("\x01") for pair in text.split("\x02"))
    return {name: value for name, _, value in pairs if name and value}


def encode_properties(properties: dict[str, str]) -> str:
    return "".join(f"{name}\x01{value}\x02" for name, value in properties.items())


def encode_batch(messages: list[Json]) -> bytes:
    batch = b""
    for message in messages:
        body, properties = message["body"].encode(), encode_properties(message["properties"])
        item = struct.pack(">iiii", 0, 0, message["flag"], len(body)) + body
        item += struct.pack(">h", len(properties.encode())) + properties.encode()
        batch += struct.pack(">i", 4 + len(item)) + item
    return batch
