"""Leaks with known holders. Usage: holders.py SCENE PASSES"""

import collections
import sys


class Viewer:
    shared = []

    def __init__(self):
        self.title = "a viewer"
        self.undo_steps = []
        self.by_name = {}


class Slotted:
    __slots__ = ("first", "rows")


viewer, opened, slotted, recent = Viewer(), Viewer(), Slotted(), collections.deque()
slotted.rows = []
vars(opened)


def payload():
    return bytearray(5000)


def in_a_function(passes):
    results = []
    # The empty deque is left with an old pointer to the list on each side of its middle.
    recent.append(results)
    recent.appendleft(results)
    recent.pop()
    recent.pop()
    for _ in range(passes):
        results.append(payload())
    sys.stdin.read()


scenes = {
    "attribute": lambda _: viewer.undo_steps.append(payload()),
    "opened": lambda _: opened.undo_steps.append(payload()),
    "keyed": lambda number: viewer.by_name.update({f"customer_{number}": payload()}),
    "slot": lambda _: slotted.rows.append(payload()),
    "class": lambda _: Viewer.shared.append(payload()),
    "deque": lambda _: recent.append(payload()),
    "module": lambda _: collections.stray.append(payload()),
}
collections.stray = []
if sys.argv[1] == "local":
    in_a_function(int(sys.argv[2]))
else:
    for number in range(int(sys.argv[2])):
        scenes[sys.argv[1]](number)
