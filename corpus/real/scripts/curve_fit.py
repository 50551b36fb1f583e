"""Integrates an oscillator and fits a curve to it with scipy."""

import numpy
from arguments import PASSES
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

times = numpy.linspace(0, 3, 50)
for step in range(PASSES):
    path = solve_ivp(lambda _, y: [y[1], -y[0] - 0.2 * y[1]], (0, 3), [1 + step % 5, 0], t_eval=times)
    fitted, _ = curve_fit(lambda t, a, b: a * numpy.exp(-b * t) * numpy.cos(t), times, path.y[0])
    print(fitted)
