"""Takes 5,000 small dictionaries to JSON and back. Usage: round_trips.py [PASSES [BLOCKS]]

With BLOCKS, each pass leaks 4,096 B in so many blocks.
"""

import json
import sys

passes, blocks = map(int, sys.argv[1:] + ["20", "0"][len(sys.argv) - 1 :])
rows = [{"id": n, "name": f"row {n}", "tags": ["a", "b", str(n)], "score": n * 0.5} for n in range(5000)]
kept = [b""] * (passes * blocks)
for number in range(passes):
    assert json.loads(json.dumps(rows)) == rows
    for block in range(blocks):
        kept[number * blocks + block] = bytes(4096 // blocks - sys.getsizeof(b""))
