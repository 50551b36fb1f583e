"""Takes 5,000 small dictionaries to JSON and back, 20 times."""

import json

rows = [{"id": n, "name": f"row {n}", "tags": ["a", "b", str(n)], "score": n * 0.5} for n in range(5000)]
for _ in range(20):
    assert json.loads(json.dumps(rows)) == rows
