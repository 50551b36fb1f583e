"""Objects that containers with and without a bound keep, and that nothing does. Usage: pointers.py SCENE PASSES"""

import collections
import ctypes
import functools
import sys


def make(n):
    return bytes(3000 + n * 0)


class Recent(collections.deque):
    pass


bounded_cache = functools.lru_cache(maxsize=5000)(make)
endless_cache = functools.lru_cache(maxsize=None)(make)
bounded, subclass, endless = collections.deque(maxlen=7000), Recent(maxlen=9000), collections.deque()
one_list = collections.deque([[]], maxlen=3)
add_reference = ctypes.pythonapi.Py_IncRef
add_reference.argtypes, add_reference.restype = [ctypes.py_object], None

scene = {
    "bounded_cache": bounded_cache,
    "endless_cache": endless_cache,
    "bounded_deque": lambda n: bounded.append(make(n)),
    "subclass": lambda n: subclass.append(make(n)),
    "endless_deque": lambda n: endless.append(make(n)),
    "list_in_a_deque": lambda n: one_list[0].append(make(n)),
    "kept_tuples": lambda n: endless.append((endless,) * 380),
    # A free-threaded build keeps these for good, in a table that it made as it started.
    "interned": lambda n: sys.intern(str(n) * 1000),
    "lost_tuples": lambda n: add_reference((endless,) * 380),
}[sys.argv[1]]
for n in range(int(sys.argv[2])):
    scene(n)
