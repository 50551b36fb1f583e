"""As steady.c, with Python's frames. Usage: steady.py rare|twin PASSES"""

import sys


def far_below(depth):
    if depth:
        return far_below(depth - 1)
    bytes(10)
    return bytes(1000)


def either(depth, is_second):
    if depth:
        return either(depth - 1, is_second)
    if is_second:
        return bytes(1000)
    return bytes(10)


kept = [None] * int(sys.argv[2])
for number in range(len(kept)):
    if sys.argv[1] == "twin":
        either(40, False)
        kept[number] = either(40, True)  # line: twin
        continue
    far_below(40)
    if number >= len(kept) // 4 and number % 10 == 0:
        kept[number] = far_below(40)  # line: rare
