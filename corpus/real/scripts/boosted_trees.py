"""Trains and applies a LightGBM model for each setting of a search."""

import lightgbm
import numpy
from arguments import PASSES

features = numpy.random.default_rng(0).normal(size=(2000, 10))
target = features[:, 0] * features[:, 1]
for step in range(PASSES):
    settings = {"num_leaves": 8 + step % 8, "num_threads": 1, "verbose": -1}
    model = lightgbm.train(settings, lightgbm.Dataset(features, target), num_boost_round=8)
    print(model.predict(features).std())
