"""A minor leak, in a loop that collects in its first pass and in every nth. Usage: collecting.py [cycles]"""

import gc
import sys

kept = []


class Node:
    def __init__(self):
        self.cycle = self


def with_cycles(number):
    if number % 250 == 0:
        gc.collect()
    Node()
    kept.append(bytes(200))


def without_cycles(number):
    kept.append(bytes(200))
    if number % 100 == 0:
        gc.collect()


step = with_cycles if sys.argv[1:] else without_cycles
for number in range(2000):
    step(number)
