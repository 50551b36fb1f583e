"""The ways in which Python programs keep memory. Usage: habits.py SCENE PASSES [fixed]"""

import collections
import functools
import gc
import sys

kept, others, recent = [], {}, collections.deque(maxlen=1000)


class Request:
    def __init__(self, size):
        self.features = bytearray(size)  # line: features
        self.on_done = self.finish

    def finish(self):
        return len(self.features)


class Onlooker:
    def __init__(self, seen):
        self.seen, self.itself = seen, self


class Link:
    def __init__(self, before):
        self.before, self.data = before, bytearray(50_000)


class Chain:
    head = None


class Archive:
    frames = []


class Child:
    def __init__(self, siblings):
        self.siblings, self.data = siblings, bytearray(50_000)
        siblings.append(self)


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


def busy(depth):
    return sum(map(busy, [depth - 1] * 2)) if depth else 1


def chain_in_function(_):
    others["words"], head = [str(index) for index in range(300_000)], None
    while True:
        head = Link(head)
        busy(11)


def from_library(_):
    import hoarder

    kept.append(hoarder.make(5000))


def in_two_of_library(_):
    import hoarder

    hoarder.store_both(30_000)


def two_containers(number):
    kept.append(bytearray(30_000))
    if "fixed" not in sys.argv:
        others[number] = bytearray(50_000)


def shared_with_bounded(_):
    frame = bytearray(50_000)
    recent.append(frame)
    Archive.frames.append(frame)


def beside_bounded(_):
    recent.append(bytearray(50_000))
    kept.append(bytearray(5000))


def through_newest(_):
    global newest
    newest = Child(newest.siblings)


@functools.cache
def cached(_):
    return bytearray(50_000)


def rows(_):
    import numpy

    kept.extend(numpy.ones((8, 2000)))


def views(_):
    import numpy

    kept.append(numpy.ones((100, 100))[0, :4])


def copies(_):
    import numpy

    kept.append(numpy.ones((100, 100))[:50].copy())


def handed_over(number):
    import lossy

    lossy.take(f"{number:2000}")


def in_registry(number):
    import lossy

    others["handle"] = lossy.enrol(number)


def uncollected(_):
    gc.disable()
    Request(50_000)


def garbage(_):
    Request(1 << 20).on_done()


def garbage_with_onlookers(number):
    """Many small cycles of another class refer to one request in seven."""
    request = Request(1 << 20)
    if number % 7 == 0:
        for _ in range(30):
            Onlooker(request.features)


def garbage_under_flags(_):
    """A type has the address of the buffer in a word that is no reference, as its flags can have by chance."""
    import ctypes

    request = Request(1 << 20)
    bystander = type("Bystander", (), {})
    buffer = ctypes.addressof(ctypes.c_char.from_buffer(request.features))
    # This is `tp_vectorcall_offset`, which nothing reads in a class that can't be called.
    ctypes.c_void_p.from_address(id(bystander) + 56).value = buffer + 4096


@functools.lru_cache(maxsize=500)
def bounded(number):
    return bytearray(100_000)


def among_millions(number):
    if number == 0:
        others["words"] = [str(index) for index in range(4_100_000)]
    kept.append(bytearray(100_000))
    sum(range(100_000))


closure, newest = make_closure(), Child([])
scene = globals()[sys.argv[1]]
for number in range(int(sys.argv[2])):
    scene(number)
