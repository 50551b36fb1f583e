"""Draws and saves a figure in each pass with matplotlib. The twin does not close them."""

import matplotlib
from arguments import LEAKS, PASSES
from matplotlib import pyplot

matplotlib.use("agg")


def draw_frame(step):
    figure, axes = pyplot.subplots(figsize=(8, 6), dpi=100)
    axes.plot([(step * index) % 17 for index in range(50)])
    axes.set(xticks=[], yticks=[], title="Frame")
    figure.savefig("frame.raw")
    if not LEAKS:
        pyplot.close(figure)


for step in range(PASSES):
    draw_frame(step)
