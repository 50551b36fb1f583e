"""Opens a connection to its own asyncio server in each pass."""

import asyncio

from arguments import PASSES


async def echo(reader, writer):
    writer.write(await reader.readline())
    await writer.drain()
    writer.close()


async def main():
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        for _ in range(PASSES):
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"e" * 2000 + b"\n")
            await asyncio.wait_for(reader.readline(), timeout=60)
            writer.close()
            await writer.wait_closed()


asyncio.run(main())
