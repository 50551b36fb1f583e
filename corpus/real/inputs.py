"""Writes input for the tools: `inputs.py KIND COUNT`. The same arguments always give the same input."""

import json
import random
import sys
from pathlib import Path

random.seed(1)
WORDS = ["".join(random.choices("etaoinshrdlu", k=random.randint(3, 10))) for _ in range(2000)]


def sentence():
    return " ".join(random.choices(WORDS, k=10))


def text(count):
    for _ in range(count):
        print(sentence())


def records(count):
    for number in range(count):
        print(json.dumps({"id": number, "user": random.choice(WORDS), "tags": random.choices(WORDS, k=5)}))


def tree(count):
    for number in range(count):
        folder = Path("tree", str(number // 50))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.txt").write_text("\n".join(sentence() for _ in range(30)))


def history(count):
    """Commits for `git fast-import`, each of which changes one line of one of 20 files."""
    files = [[sentence() for _ in range(60)] for _ in range(20)]
    for number in range(count):
        index = random.randrange(len(files))
        files[index][random.randrange(60)] = sentence()
        content = "\n".join(files[index])
        print(f"commit refs/heads/main\ncommitter A <a@example.org> {1_600_000_000 + number} +0000\ndata 4\nEdit")
        print(f"M 644 inline {index}.txt\ndata {len(content)}\n{content}")


def statements(count):
    print("pragma synchronous = off; create table notes(id integer primary key, body text);")
    print("create index by_body on notes(body);")
    for _ in range(count):
        print(f"replace into notes values({random.randrange(500)}, '{sentence()}');")
        print(f"select count(*) from notes where body > '{random.choice(WORDS)}';")


def c_functions(count):
    for number in range(count):
        body = f"for (int i = 0; i < n; i++) sum += v[i] > {number} ? v[i] * {number % 7} : sum / 3;"
        print(f"int f{number}(int *v, int n) {{ int sum = 0; {body} return sum; }}")


def images(count):
    for number in range(count):
        Path(f"{number}.ppm").write_bytes(b"P6 160 120 255\n" + random.randbytes(160 * 120 * 3))


globals()[sys.argv[1]](int(sys.argv[2]))
