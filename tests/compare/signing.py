"""How a client of either protocol proves that it knows its password."""

import base64
import hmac

from operation import PASSWORD, Json

Metadata = list[tuple[str, str]]

_DATE = "20231114T221320Z"


def _signature(content: bytes) -> bytes:
    return hmac.digest(PASSWORD.encode(), content, "sha1")


def sign_header(user: str, header: Json, body: bytes) -> Json:
    fields = {name: str(value) for name, value in header.items()} | {"AccessKey": user}
    content = "".join(fields[name] for name in sorted(fields)).encode() + body
    return fields | {"Signature": base64.b64encode(_signature(content)).decode()}


def sign_call(user: str) -> Metadata:
    signature = _signature(_DATE.encode()).hex()
    parts = f"Credential={user}, SignedHeaders=x-mq-date-time, Signature={signature}"
    return [("x-mq-date-time", _DATE), ("authorization", f"MQv2-HMAC-SHA1 {parts}")]
