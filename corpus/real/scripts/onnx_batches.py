"""Builds a deep perceptron, and runs batches of varied size through ONNX Runtime."""

import numpy
import onnxruntime
from arguments import PASSES
from onnx import TensorProto, helper, numpy_helper

LAYERS, WIDTH = 30, 128
random = numpy.random.default_rng(0)
nodes, weights = [], []
for layer in range(LAYERS):
    weights.append(numpy_helper.from_array(random.random((WIDTH, WIDTH), "float32") / WIDTH, f"w{layer}"))
    nodes.append(helper.make_node("MatMul", [f"x{layer}", f"w{layer}"], [f"y{layer}"]))
    nodes.append(helper.make_node("Relu", [f"y{layer}"], [f"x{layer + 1}"]))
first, last = (helper.make_tensor_value_info(f"x{end}", TensorProto.FLOAT, [None, WIDTH]) for end in (0, LAYERS))
graph = helper.make_graph(nodes, "perceptron", [first], [last], weights)
model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model.SerializeToString(), options)

for _ in range(PASSES):
    session.run(None, {"x0": random.random((8 * random.integers(1, 9), WIDTH), "float32")})
