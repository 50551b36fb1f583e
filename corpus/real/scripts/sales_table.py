"""Groups and merges a table with pandas. The twin keeps a column of each."""

import numpy
import pandas
from arguments import LEAKS, PASSES

ROWS = 20_000
random = numpy.random.default_rng(0)
shops = pandas.DataFrame({"shop": range(100), "region": [f"region {shop % 7}" for shop in range(100)]})
archive = []


def add_tax(sales):
    return sales["price"].to_numpy() * 1.2


for _ in range(PASSES):
    sales = pandas.DataFrame({"shop": random.integers(100, size=ROWS), "price": random.random(ROWS)})
    gross = add_tax(sales)
    print(sales.assign(gross=gross).merge(shops).groupby("region")["gross"].mean().max())
    if LEAKS:
        archive.append(gross)
