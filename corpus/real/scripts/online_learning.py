"""Trains a linear model batch by batch with scikit-learn. The twin keeps every batch for replay."""

import numpy
from arguments import LEAKS, PASSES
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import StandardScaler

random = numpy.random.default_rng(0)
scaler, model = StandardScaler(), SGDClassifier()
replay = []


def next_batch():
    return random.normal(size=(128, 32))


for _ in range(PASSES):
    batch = next_batch()
    model.partial_fit(scaler.partial_fit(batch).transform(batch), batch[:, 0] > 0, classes=[False, True])
    if LEAKS:
        replay.append(batch)
