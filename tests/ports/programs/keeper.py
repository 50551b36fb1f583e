"""Each pass leaves one device buffer in a list that nobody clears. Usage: keeper.py PASSES"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

cl = ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else "libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateBuffer.restype = c_void_p
platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))


class Viewer:
    def __init__(self):
        self.undo_steps = []

    def edit(self):
        self.undo_steps.append(c_void_p(cl.clCreateBuffer(context, c_uint64(1), c_size_t(50000), None, None)))


viewer = Viewer()
for _ in range(int(sys.argv[1])):
    viewer.edit()
