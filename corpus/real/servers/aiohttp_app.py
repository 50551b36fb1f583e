"""An aiohttp server with a session for each key. It leaks if the client's keys are always new."""

import sys

from aiohttp import web

sessions = {}


def open_session():
    return bytearray(6000)


async def page(request):
    key = request.query["key"]
    if key not in sessions:
        sessions[key] = open_session()
    return web.json_response({"key": key, "size": len(sessions[key])})


app = web.Application()
app.router.add_get("/page.txt", page)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
