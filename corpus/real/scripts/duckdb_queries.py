"""Runs analytic queries on a table in DuckDB."""

import duckdb
from arguments import PASSES

database = duckdb.connect(config={"threads": 2})
database.execute("create table trips as select range as id, range % 50 as zone, random() as fare from range(100000)")
for step in range(PASSES):
    query = "select zone, avg(fare) from trips where id % 7 = ? group by zone order by 2 limit 3"
    print(database.execute(query, [step % 7]).fetchall())
