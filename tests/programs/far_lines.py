"""Allocates from lines that lie near and far, and forward and back. Prints those lines as Python knows them."""

import sys
import threading

lines = set()


def mark(*_: object) -> None:
    lines.add(sys._getframe(1).f_lineno)
    bytes(777_000)


source = "def generated():\n"
for gap in (0, 1, 2, 3, 40, 5000):
    source += "\n" * gap + "    mark()\n"
    # The call comes after its argument, and so the line goes back. Long lines have another form.
    source += "    mark(\n" + "\n" * gap + " " * (gap % 300) + "mark())\n"
    source += "    try: 1 / 0\n    except ZeroDivisionError as error: mark()\n"
exec(source)
thread = threading.Thread(target=globals()["generated"])
thread.start()
thread.join()
print(sorted(lines))
