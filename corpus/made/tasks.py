"""An event loop that starts a task for each message. In one variant each task leaves behind one that never ends."""

import asyncio
import sys

MESSAGES = 400
background = set()


async def wait_for_reply(payload, replied):
    await replied.wait()
    return payload


async def handle_message(size, gets_reply):
    replied = asyncio.Event()
    task = asyncio.create_task(wait_for_reply(b"m" * size, replied))
    background.add(task)
    task.add_done_callback(background.discard)
    if gets_reply:
        replied.set()


async def main():
    for _ in range(MESSAGES):
        await handle_message(30000, sys.argv[1] == "replied")
        await asyncio.sleep(0.001)


asyncio.run(main())
