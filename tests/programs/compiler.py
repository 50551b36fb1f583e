"""Goes through very many deep stacks, as a compiler does, and then leaks in a light loop. Usage: compiler.py STACKS"""

import sys

OUTER_FRAMES = 100
kept: list[bytearray] = []


def branch(depth: int) -> None:
    if depth == 0:
        bytearray(100)
        return
    branch(depth - 1)
    branch(depth - 1)


def compile_deeply(frames: int, stacks: int) -> None:
    if frames > 0:
        compile_deeply(frames - 1, stacks)
    else:
        branch(stacks.bit_length())


def step() -> None:
    kept.append(bytearray(5000))  # line: keep


compile_deeply(OUTER_FRAMES, int(sys.argv[1]))
for _ in range(300):
    step()  # line: step
