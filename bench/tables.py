"""Groups, joins and sorts small tables with pandas, 300 times."""

import numpy
import pandas

random = numpy.random.default_rng(1)
names = pandas.DataFrame({"key": range(50), "name": [f"name {n}" for n in range(50)]})
for _ in range(300):
    table = pandas.DataFrame({"key": random.integers(50, size=2000), "value": random.random(2000)})
    table["label"] = table["key"].astype(str)
    sums = table.groupby("key").agg(total=("value", "sum"), count=("value", "size")).reset_index()
    assert len(sums.merge(names, on="key").sort_values("total").to_dict("records")) == 50
