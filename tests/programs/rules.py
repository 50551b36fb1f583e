"""A healthy loop, and then requests that each take new ways through a recursion, at the end of which they leak."""

import random

audit, chance = [], random.Random(1)


def keep(): audit.append(bytes(200))
def first(depth): walk(depth)
def second(depth): walk(depth)
def third(depth): walk(depth)
def fourth(depth): walk(depth)


def walk(depth):
    if depth:
        chance.choice((first, second, third, fourth))(depth - 1)
    else:
        keep()


def request():
    for _ in range(200):
        walk(10)


for number in range(200):
    scratch, text = bytearray(3000), str(number) * 50
for _ in range(600):
    scratch = bytearray(5000)
    request()
