"""Half of a published port: `forward.py FROM=TO...`, where each is HOST:PORT or a socket's name.

Two of these join two network namespaces through Unix sockets, as Docker Desktop joins a host and
its containers: neither side has a route to the other.
"""

import asyncio
import contextlib
import sys


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(ConnectionError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def forward(source: str, target: str) -> asyncio.Server:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host, _, port = target.rpartition(":")
        opening = (
            asyncio.open_connection(host, port) if host else asyncio.open_unix_connection(port)
        )
        far_reader, far_writer = await opening
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    host, _, port = source.rpartition(":")
    if host:
        return await asyncio.start_server(serve, host, int(port))
    return await asyncio.start_unix_server(serve, source)


async def main() -> None:
    servers = [await forward(*pair.split("=")) for pair in sys.argv[1:]]
    print("forwarding", flush=True)
    await asyncio.gather(*(server.serve_forever() for server in servers))


if __name__ == "__main__":
    asyncio.run(main())
