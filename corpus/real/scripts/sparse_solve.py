"""Factorises and solves a sparse system with scipy. The twin keeps each solution."""

import numpy
import scipy.sparse
import scipy.sparse.linalg
from arguments import LEAKS, PASSES

SIZE = 3000
solutions = {}


def solve_system(shift):
    matrix = scipy.sparse.diags([-1.0, 2 + shift, -1.0], [-1, 0, 1], shape=(SIZE, SIZE), format="csc")
    return scipy.sparse.linalg.splu(matrix).solve(numpy.ones(SIZE))


for step in range(PASSES):
    solutions[step if LEAKS else 0] = solve_system(step / PASSES)
