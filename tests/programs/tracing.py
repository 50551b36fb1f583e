"""tracemalloc is started and stopped before some work. Usage: tracing.py STEP,STEP,... leak|tidy

The steps are `start`, `stop`, and `thread`, after which all happens on a second thread while the main one only waits.
"""

import sys
import threading
import tracemalloc

kept = []


def work():
    for n in range(1000, 1400):
        # tracemalloc makes a record for each block. Python takes large blocks from malloc, and small ones from its arenas.
        batch = [bytes(2000 + n) for _ in range(20)]
        grown = bytearray(1000)
        grown += batch[0]
        del batch, grown
        kept.append(str(n) * 50)  # line: keep
        if sys.argv[2] == "tidy":
            kept.clear()


def take(steps):
    if not steps:
        work()
        print(tracemalloc.is_tracing(), tracemalloc.get_traced_memory()[1] > 50_000)
    elif steps[0] == "thread":
        thread = threading.Thread(target=take, args=(steps[1:],))
        thread.start()
        thread.join()
    else:
        getattr(tracemalloc, steps[0])()
        take(steps[1:])


take(sys.argv[1].split(","))
