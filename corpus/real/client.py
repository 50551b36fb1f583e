"""Drives a server on loopback: `client.py PROTOCOL PORT REQUESTS [KEYS]`. Without KEYS, every key is new."""

import http.client
import random
import socket
import sys

HOST = "127.0.0.1"
VALUE = b"v" * 4000
REQUESTS_PER_CONNECTION = 20

protocol, port, requests = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
random.seed(1)
keys = [random.randrange(int(sys.argv[4])) if sys.argv[4:] else number for number in range(requests)]


def drive_http():
    connection = http.client.HTTPConnection(HOST, port)
    for number, key in enumerate(keys):
        if number % REQUESTS_PER_CONNECTION == 0:
            connection.close()
        connection.request("GET", f"/page.txt?key={key}")
        response = connection.getresponse()
        assert response.status == 200 and response.read()


def drive_store(command_format, expected_reply):
    with socket.create_connection((HOST, port)) as connection, connection.makefile("rb") as replies:
        for key in keys:
            connection.sendall(command_format % (key, len(VALUE), VALUE))
            assert replies.readline() == expected_reply


if protocol == "http":
    drive_http()
elif protocol == "redis":
    drive_store(b"*3\r\n$3\r\nSET\r\n$8\r\n%08d\r\n$%d\r\n%b\r\n", b"+OK\r\n")
else:
    drive_store(b"set %d 0 0 %d\r\n%b\r\n", b"STORED\r\n")
