"""Turns a model that ONNX Runtime quantised dynamically back into floats, with its weights as they were rounded."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def dequantise(source: Path, target: Path) -> Path:
    """Each DynamicQuantizeLinear, ConvInteger, Cast, Mul and perhaps Add of a bias becomes one Conv."""
    model = onnx.load(source)
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    writers = {name: node for node in graph.node for name in node.output}
    readers = {name: node for node in graph.node for name in node.input}
    for integer in [node for node in graph.node if node.op_type == "ConvInteger"]:
        name = integer.input[1].removesuffix("_quantized")
        steps = constants[integer.input[1]].astype(np.float32) - constants[f"{name}_zero_point"]
        weights = f"{name}_float"
        if weights not in constants:
            constants[weights] = steps * constants[f"{name}_scale"]
            graph.initializer.append(numpy_helper.from_array(constants[weights], weights))
        inputs = [writers[integer.input[0]].input[0], weights]
        last = readers[readers[integer.output[0]].output[0]]
        after = readers.get(last.output[0])
        bias = writers.get(after.input[1]) if after and after.op_type == "Add" else None
        if after and bias and bias.op_type == "Reshape" and bias.input[0] in constants:
            inputs, last = [*inputs, bias.input[0]], after
        last.CopyFrom(helper.make_node("Conv", inputs, list(last.output), integer.name))
        last.attribute.extend(integer.attribute)

    needed, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    used = [tensor for tensor in graph.initializer if tensor.name in needed]
    graph.CopyFrom(helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, used))
    onnx.save(model, target)
    return target
