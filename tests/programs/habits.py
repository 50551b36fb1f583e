"""The ways in which Python programs keep memory. Usage: habits.py SCENE PASSES"""

import functools
import gc
import sys

kept, others = [], {}


class Request:
    def __init__(self, size):
        self.features = bytearray(size)  # line: features
        self.on_done = self.finish

    def finish(self):
        return len(self.features)


class Link:
    def __init__(self, before):
        self.before, self.data = before, bytearray(50_000)


class Chain:
    head = None


def score():
    hidden = bytearray(50_000)
    raise ValueError(len(hidden))


def errors(_):
    try:
        score()
    except ValueError as error:
        kept.append(error)  # line: errors


def make_closure():
    seen = []
    return lambda _: seen.append(bytearray(50_000))


def chain(_):
    Chain.head = Link(Chain.head)


def from_library(_):
    import hoarder

    kept.append(hoarder.make(5000))


def two_containers(number):
    kept.append(bytearray(30_000))
    others[number] = bytearray(50_000)


def views(_):
    import numpy

    kept.append(numpy.ones((100, 100))[0, :4])


def copies(_):
    import numpy

    kept.append(numpy.ones((100, 100))[:50].copy())


def handed_over(number):
    import lossy

    lossy.take(f"{number:2000}")


def uncollected(_):
    gc.disable()
    Request(50_000)


def garbage(_):
    Request(1 << 20).on_done()


@functools.lru_cache(maxsize=500)
def bounded(number):
    return bytearray(100_000)


def among_millions(number):
    if number == 0:
        others["words"] = [str(index) for index in range(4_100_000)]
    kept.append(bytearray(100_000))
    sum(range(100_000))


closure = make_closure()
scene = globals()[sys.argv[1]]
for number in range(int(sys.argv[2])):
    scene(number)
