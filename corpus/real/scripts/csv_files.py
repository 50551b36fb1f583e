"""Writes a CSV file and reads it back with pandas, dates included."""

import pandas
from arguments import PASSES

days = pandas.date_range("2020-01-01", periods=300)
for step in range(PASSES):
    pandas.DataFrame({"day": days, "value": range(step, step + 300)}).to_csv("days.csv", index=False)
    table = pandas.read_csv("days.csv", parse_dates=["day"])
    print(table.set_index("day").resample("W").sum().shape)
