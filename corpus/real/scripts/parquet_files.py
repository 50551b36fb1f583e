"""Writes and reads a Parquet file with Arrow. The twin keeps a column, in Arrow's private allocator."""

import pyarrow
import pyarrow.compute
import pyarrow.parquet
from arguments import LEAKS, PASSES

table = pyarrow.table({"id": range(32768)})
columns = []
for step in range(PASSES):
    pyarrow.parquet.write_table(table, "ids.parquet")
    shifted = pyarrow.compute.add(pyarrow.parquet.read_table("ids.parquet", use_threads=False)["id"], step)
    if LEAKS:
        columns.append(shifted)
