"""Scenes for a Python that is attached to. Usage: older.py SCENE PASSES. It waits for a line before and after them."""

import collections
import gc
import json
import sys
import threading
import time
import tracemalloc

kept = [bytearray(10) for _ in range(5000)]
recent = collections.deque(({"number": number, "data": bytearray(5000)} for number in range(3000)), maxlen=3000)


class Node:
    def __init__(self):
        self.me, self.data = self, bytearray(2000)


def keep(number):
    kept.append([number * 1000, "x" * (300 + number % 2)])  # line: keep


def replace(number):
    recent.append({"number": number, "data": bytearray(5000)})


def litter(number):
    json.loads(json.dumps({"number": number}))
    Node()


def await_line():
    print("waiting", flush=True)
    sys.stdin.readline()


def work():
    await_line()
    for number in range(int(sys.argv[2])):
        scene(number)
        time.sleep(0.0001)
    await_line()


scene = globals()[sys.argv[1]]
if "in_thread" in sys.argv:
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
else:
    work()
for number in range(3000):
    litter(number)
tracemalloc.start()
print("callbacks:", len(gc.callbacks))
