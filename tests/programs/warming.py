"""Two lines run twice a pass, and one once. A part of the first is left out in its first call, and 599 calls would fit
a loop that runs the last line in every second pass."""

is_warm = False


def prepare(size):
    _ = bytes(size).hex(), is_warm and bytes(size) + b"x"
    _ = bytearray(size).hex()


def finish(size):
    _ = bytearray(size).hex()


for sizes in [(100, 100)] * 300:
    for size in sizes:
        prepare(size)
        is_warm = True
    finish(100)
