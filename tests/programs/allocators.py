"""Python's allocators are set while the program runs. Usage: allocators.py leak|tidy"""

import ctypes
import sys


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
        if sys.argv[1] == "tidy":
            kept.clear()


kept = []
set_back_by_hand()
work()
