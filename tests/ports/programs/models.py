"""Loads a small model with OpenVINO in each pass, and runs it. Usage: models.py keep|tidy PASSES"""

import sys

import numpy
import openvino
from openvino.runtime import opset13

core, loaded = openvino.Core(), []
weights = numpy.ones((512, 512), numpy.float32)


def load():
    given = opset13.parameter([1, 512], numpy.float32)
    model = openvino.Model([opset13.matmul(given, opset13.constant(weights), False, False)], [given])
    return core.compile_model(model, "CPU")


for _ in range(int(sys.argv[2])):
    compiled = load()
    result = compiled(weights[:1])[0]
    if sys.argv[1] == "keep":
        loaded.append(compiled)
print(result[0, 0])
