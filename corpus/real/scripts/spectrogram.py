"""Filters windows of a signal with numpy. The twin keeps a slice of each result, and so the whole of it."""

import numpy
from arguments import LEAKS, PASSES

random = numpy.random.default_rng(0)
window = numpy.hanning(32768)
heads = []


def filter_signal(signal):
    spectrum = numpy.fft.rfft(signal * window)
    spectrum[4000:] = 0
    return numpy.fft.irfft(spectrum)


for _ in range(PASSES):
    filtered = filter_signal(random.normal(size=len(window)))
    if LEAKS:
        heads.append(filtered[:4])
