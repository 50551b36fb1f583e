"""Fits a small random forest to each new sample with scikit-learn."""

import numpy
from arguments import PASSES
from sklearn.ensemble import RandomForestClassifier

random = numpy.random.default_rng(0)
for _ in range(PASSES):
    features = random.normal(size=(300, 8))
    labels = features[:, 0] * features[:, 1] > 0
    print(RandomForestClassifier(n_estimators=4).fit(features, labels).score(features, labels))
