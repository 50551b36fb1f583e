"""Keeps wrappers of native objects. Each of those knows a table that knows them all, and the loop's variable has the last."""

import ctypes

library = ctypes.CDLL("./libsiblings.so")
library.make.restype = ctypes.c_void_p


class Wrapper:
    def __init__(self):
        self.native = ctypes.c_void_p(library.make())


newest = None
kept = []
for _ in range(200):
    newest = Wrapper()
    kept.append(newest)
