"""What Python's exit handlers and collections must not hide or add. Usage: exits.py SCENE PASSES"""

import atexit
import gc
import sys

kept = []


class Figure:
    def __init__(self):
        self.cycle, self.pixels = self, bytes(7001)


class EqualToAll:
    def __eq__(self, other):
        return True

    def __call__(self):
        print("equal")


class Hoarder:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        kept.append(bytes(100 + len(sys.argv)))


def drop_at_exit(passes):
    for _ in range(passes):
        kept.append(Figure())
    atexit.register(kept.clear)
    atexit.register(gc.collect)


def odd_handlers(passes):
    atexit.register(print, "first", end="!\n")
    before = atexit._ncallbacks()
    for _ in range(passes):
        atexit.unregister(atexit.register(lambda: print("never")))
    print(atexit._ncallbacks() - before <= 2 * passes)
    atexit.register(EqualToAll())
    atexit.register(lambda: atexit.register(len, ""))
    try:
        atexit.register(5)
    except TypeError as error:
        print(error)


def only_collect(passes):
    for _ in [None] * passes:
        gc.collect(0)


def keep_while_collected(passes):
    for _ in range(passes):
        Hoarder()
        gc.collect(0)


globals()[sys.argv[1]](int(sys.argv[2]))
