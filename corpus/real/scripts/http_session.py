"""Fetches from its own threaded server with requests."""

import http.server
import threading

import requests
from arguments import PASSES


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"status": "fine"}')


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
with requests.Session() as session:
    # No proxy that the environment names may stand between the two.
    session.trust_env = False
    for step in range(PASSES):
        session.get(f"http://127.0.0.1:{server.server_port}/items/{step}").json()
