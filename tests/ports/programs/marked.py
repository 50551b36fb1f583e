import pytest

import leakline

kept = []


@pytest.mark.leakline
def test_keeps():
    kept.append(bytearray(300_000))


@pytest.mark.leakline
def test_drops():
    bytearray(300_000)


if __name__ == "__main__":
    for _ in range(7):
        test_keeps()
        leakline.end_pass()
