"""Keeps each array of the stand-in in opaque_pool.c."""

import ctypes

framework = ctypes.CDLL("./stand-in/libtensorflow_framework.so")


class EagerTensor:
    def __init__(self, size):
        framework.compute(ctypes.c_size_t(size))
        self.shape = [size]


framework.start()
history = []
for _ in range(640):
    history.append(EagerTensor(64 << 10))
