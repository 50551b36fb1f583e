"""What Python's exit handlers and collections must not hide or add. Usage: exits.py SCENE PASSES"""

import atexit
import gc
import os
import signal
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
    # A free-threaded build has no generations, and would go through all objects each time.
    gc.freeze()
    for _ in [None] * passes:
        gc.collect(0)


def keep_while_collected(passes):
    for _ in range(passes):
        Hoarder()
        gc.collect(0)


def drop_rows_and_end_at_once(passes):
    """Up to 3.13 each row is made longer and cut to size, and so ends in a free list that nothing takes from."""
    for number in range(passes):
        tuple(cell for cell in range(number, number + 3))
    os._exit(0)


def look_up_names_and_end_at_once(passes):
    """The cache of lookups keeps each name until another takes its place."""
    for number in range(passes):
        hasattr(kept, f"name{number}")
    os._exit(0)


def end_at_once(status):
    try:
        os._exit("no number")
    except TypeError:
        print("refused", flush=True)
    cycle = Hoarder()
    Hoarder.__del__ = lambda self: print("finalized", flush=True)
    del cycle
    os._exit(status=status)


def keep_rows_and_end_at_once(passes):
    for _ in range(passes):
        kept.append(tuple(cell for cell in range(3)))
    os._exit(0)


def keep_and_end_by_signal(passes):
    """Only the last of these signals ends it."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.raise_signal(signal.SIGTERM)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    signal.raise_signal(signal.SIGHUP)
    for _ in range(passes):
        kept.append(bytes(7001))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


globals()[sys.argv[1]](int(sys.argv[2]))
