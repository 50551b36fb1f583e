"""Compiles one function with numba, and so with LLVM, and then calls it in a light loop."""

import numba
import numpy
from numpy.typing import NDArray


def spread(values: NDArray[numpy.float64]) -> float:
    ordered = numpy.sort(values)
    return float(ordered[-1] - ordered[0])


compiled = numba.njit(spread)
values = numpy.random.default_rng(0).random(1000)
for _ in range(2000):
    compiled(values)
