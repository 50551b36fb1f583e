"""Keeps a block in about every other pass, at random. Usage: sometimes.py SEED"""

import random
import sys

kept = []
random.seed(int(sys.argv[1]))
for number in range(600):
    scratch = bytes(600 + number % 3)
    if random.random() < 0.5:
        kept.append(bytearray(10000))
