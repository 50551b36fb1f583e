"""An HTTP server with requests of three kinds, and its client. Usage: server.py healthy|leaking REQUESTS"""

import http.server
import json
import os
import random
import subprocess
import sys

CLIENT = """
import http.client, random, sys, time
random.seed(1)
for _ in range(int(sys.argv[2])):
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", random.choices(["/predict", "/labels", "/health"], [5, 3, 2])[0])
    connection.getresponse().read()
    time.sleep(random.expovariate(500))
"""
audit = []


class Handler(http.server.BaseHTTPRequestHandler):
    def predict(self):
        features = bytes(random.randrange(256) for _ in range(random.randrange(20, 200)))
        scores = [value / 255 for value in features]
        if sys.argv[1] == "leaking":
            audit.append(bytearray(10000))
        return json.dumps(max(scores))

    def labels(self):
        names = [f"label {number}" for number in range(random.randrange(3, 30))]
        return json.dumps(sorted(names))

    def health(self):
        return json.dumps({"up": True})

    def do_GET(self):
        body = getattr(self, self.path[1:])().encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
unwatched = {**os.environ, "LEAKLINE_SESSION": "none"}
client = subprocess.Popen([sys.executable, "-c", CLIENT, str(server.server_port), sys.argv[2]], env=unwatched)
for _ in range(int(sys.argv[2])):
    server.handle_request()
client.wait()
