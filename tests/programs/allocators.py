"""Python's allocators are set while the program runs. Usage: allocators.py tracemalloc|by_hand leak|tidy, or start_tracing"""

import ctypes
import sys
import threading
import tracemalloc


def set_back_by_hand():
    """Does what a profiler would that saved the allocators before the agent wrapped them."""
    allocator_type = ctypes.c_size_t * 5
    for domain in (1, 2):
        wrapper = allocator_type()
        ctypes.pythonapi.PyMem_GetAllocator(domain, wrapper)
        # The context of the agent's wrapper is the allocator that it wraps.
        ctypes.pythonapi.PyMem_SetAllocator(domain, allocator_type.from_address(wrapper[0]))


def work():
    kept.clear()
    for n in range(1000, 3000):
        bytearray(3000)
        kept.append(str(n) * 50)
        if sys.argv[2] == "tidy":
            kept.clear()


def stop_tracing_and_work():
    tracemalloc.stop()
    work()


kept = []
if sys.argv[1] == "tracemalloc":
    kept += [str(n) * 20 for n in range(1000, 1500)]
    # The main thread only waits, so it runs no pending call.
    thread = threading.Thread(target=stop_tracing_and_work)
    thread.start()
    thread.join()
elif sys.argv[1] == "start_tracing":
    tracemalloc.start()
    for n in range(100):
        batch = [bytes(2000 + n) for _ in range(300)]
        del batch
else:
    set_back_by_hand()
    work()
