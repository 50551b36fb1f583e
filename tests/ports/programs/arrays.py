"""Smooths a signal in each pass. Usage: arrays.py keep|tidy|cycle PASSES"""

import sys

import numpy

history = []


class Window:
    def __init__(self, values):
        self.values, self.itself = values, self


def smooth(step):
    signal = numpy.sin(numpy.arange(20_000) * (step + 1))
    return (signal[1:] + signal[:-1]) / 2


for step in range(int(sys.argv[2])):
    smoothed = smooth(step)
    if sys.argv[1] == "keep":
        history.append(smoothed)
    elif sys.argv[1] == "cycle":
        Window(smoothed)
print("done")
