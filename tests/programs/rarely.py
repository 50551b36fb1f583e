"""One busy line, two of whose operations allocate in the first pass and then only rarely."""

import json

kept = []


def describe(number):
    return number % 263 or len(bytes(number + 9) + b"x"), json.loads(json.dumps({"id": number, "tags": ["a", "b"]}))


def job(number):
    describe(number)
    kept.append(bytes(100))


for _ in map(job, list(range(5000))):
    pass
