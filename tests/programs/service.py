"""A FastAPI server on loopback. Usage: service.py healthy|leaking. It prints its port, and ends with its input."""

import socket
import sys
import threading

import uvicorn
from fastapi import FastAPI

app = FastAPI()
audit = []


@app.get("/predict/{number}")
def predict(number: int):
    features = bytearray(20000)  # line: features
    if sys.argv[1] == "leaking":
        audit.append(features)
    return {"number": number, "size": len(features)}


def end_with_input():
    sys.stdin.read()
    server.should_exit = True


listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
threading.Thread(target=end_with_input).start()
print(listener.getsockname()[1], flush=True)
server.run([listener])
