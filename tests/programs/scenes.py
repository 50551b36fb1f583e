"""Python programs that leak, and that only seem to. Usage: scenes.py SCENE PASSES"""

import collections
import ctypes
import gc
import json
import queue
import sys
import threading

kept = []
recent = collections.deque(maxlen=50)
turns = queue.Queue(1)


class Node:
    def __init__(self):
        self.cycle = self
        self.payload = bytes(5000)


def remember_número(value):
    kept.append(value + 0.5)  # line: remember


def keep_floats(n):
    sorted([n], key=remember_número)  # line: through_native


def keep_in_thread(n):
    thread = threading.Thread(target=keep_floats, args=(n,))
    thread.start()
    thread.join()


def keep_large(n):
    kept.append(bytes(100_000))  # line: keep_large


def keep_small(n):
    kept.append(bytes(200))  # line: keep_small


def keep_beside_a_busy_thread(n):
    """The other thread keeps step with the passes, and goes on for half as long again."""
    if n == 0:
        threading.Thread(target=be_busy, args=(int(sys.argv[2]),)).start()
    turns.get()
    kept.append(bytes(5000))


def be_busy(passes):
    for turn in range(passes * 3 // 2):
        for number in range(100):
            str(number + 0.5)
        if turn < passes:
            turns.put(None)


def young_garbage(n):
    Node()


def old_garbage(n):
    """Lives through the young collections, and then waits for a full one."""
    node = Node()
    gc.collect(1)
    del node


def garbage_beside_leak(n):
    node = Node()
    if n % 2:
        kept.append(node)


def bounded(n):
    recent.append(json.loads(json.dumps({"n": n, "text": "x" * 100})))


def look_up_new_names(n):
    getattr(Node, "".join(["name", str(n)]), None)


def lose_in_extension(n):
    import lossy

    lossy.lose(n)


def keep_from_extension(n):
    import lossy

    kept.append(lossy.make(n))


def keep_in_package(n):
    import hoarder

    hoarder.store(n)


def lose_through_ctypes(n, state=[]):  # noqa: B006
    pointer = ctypes.c_void_p
    if not state:
        cl, platform, device = ctypes.CDLL("libOpenCL.so.1"), pointer(), pointer()
        cl.clCreateContext.restype = cl.clCreateBuffer.restype = pointer
        cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
        cl.clGetDeviceIDs(platform, ctypes.c_uint64(0xFFFFFFFF), 1, ctypes.byref(device), None)
        state += [cl, pointer(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))]
    state[0].clCreateBuffer(state[1], ctypes.c_uint64(1), ctypes.c_size_t(3000), None, None)


scene = globals()[sys.argv[1]]
for n in range(int(sys.argv[2])):
    scratch = "pass " * 20 + str(n)
    scene(n)  # line: loop
