"""Steps a heat equation on a grid of several megabytes, with temporary arrays."""

import numpy
from arguments import PASSES

grid = numpy.random.default_rng(0).random((800, 800))
for step in range(PASSES):
    grid = (numpy.roll(grid, 1, 0) + numpy.roll(grid, -1, 0) + numpy.roll(grid, 1, 1) + numpy.roll(grid, -1, 1)) / 4
    if step % 20 == 0:
        print(step, grid.std())
