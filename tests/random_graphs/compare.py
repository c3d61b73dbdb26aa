"""Compares Anylane with ONNX Runtime on one model, and shrinks a model on which they disagree."""

import warnings

import anylane
import numpy as np
import onnx
import onnxruntime
from onnx import helper

# Of each element's own size plus the tensor's typical one. A wrong tap or a misplaced element is near 1.
TOLERANCES = {None: 1e-4, "fp16": 2e-2}
THREADS = 2


def reference(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in model.graph.output]
    return [dict(zip(names, session.run(names, feed), strict=True)) for feed in feeds]


def _difference(name, actual, expected, tolerance):
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return f"{name} is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    # A small result may be the difference of values near 1.
    typical = max(np.sqrt(np.mean(expected**2)), 0.25)
    wrong = ~(np.abs(actual - expected) <= tolerance * (np.abs(expected) + typical))
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0].tolist())
        return f"{wrong.sum()} of {name} {wrong.shape} are wrong; {first} is {actual[first]:g}, not {expected[first]:g}"
    error = np.sqrt(np.mean((actual - expected) ** 2)) / typical
    return f"{name} has a relative L2 error of {error:.2g}" if error > tolerance / 2 and actual.size > 8 else None


def disagreement(model, feeds, device, precision):
    """Says what is wrong, if anything. One loaded model takes all the feeds, so a run's leftovers would show."""
    expectations = reference(model, feeds)
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            loaded = anylane.load(model.SerializeToString(), device=device, precision=precision, threads=THREADS)
            results = [loaded.run({info.name: feed[info.name] for info in loaded.inputs}) for feed in feeds]
    except (anylane.Error, RuntimeWarning) as error:
        return str(error)
    for result, expected in zip(results, expectations, strict=True):
        for name in expected:
            if difference := _difference(name, result[name], expected[name], TOLERANCES[precision]):
                return difference
    return None


def _reads(node):
    inner = [name for attribute in node.attribute for child in attribute.g.node for name in child.input]
    return [name for name in (*node.input, *inner) if name]


def _extract(model, values, given, outputs):
    """The part of the model that makes `outputs` from `given`."""
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output) - given:
            nodes.insert(0, node)
            needed.update(_reads(node))

    def declare(name):
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(values[0][name].dtype), values[0][name].shape
        )

    inputs = sorted(needed & given - {name for node in nodes for name in node.output})
    constants = [constant for constant in model.graph.initializer if constant.name in needed]
    graph = helper.make_graph(nodes, "shrunk", list(map(declare, inputs)), list(map(declare, outputs)), constants)
    part = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return part, [{name: known[name] for name in inputs} for known in values]


def shrink(model, feeds, fails):
    """Drops outputs, moves them earlier and turns inner values into inputs, for as long as `fails(model, feeds)`."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for node in model.graph.node for name in node.output)
    values = [feed | known for feed, known in zip(feeds, reference(exposed, feeds), strict=True)]

    def simpler(part):
        given, outputs = {info.name for info in part.graph.input}, [info.name for info in part.graph.output]
        inner = [name for node in part.graph.node for name in node.output if values[0][name].dtype == np.float32]
        yield from ((given, [name]) for name in inner)
        yield from ((given, [other for other in outputs if other != name]) for name in outputs if len(outputs) > 1)
        yield from ((given | {name}, outputs) for name in reversed(inner) if name not in outputs)

    def size(part):
        return len(part.graph.node), len(part.graph.output)

    while True:
        parts = (_extract(model, values, *choice) for choice in simpler(model))
        smaller = next((part for part in parts if size(part[0]) < size(model) and fails(*part)), None)
        if not smaller:
            return model, feeds
        model, feeds = smaller


def describe(model, feeds):
    """A line for each input and node."""
    constants = {
        tensor.name: str(array.tolist())
        if array.size <= 8 and (array.dtype != np.float32 or array.size == 1)
        else f"const{array.shape}"
        for tensor in model.graph.initializer
        for array in [onnx.numpy_helper.to_array(tensor)]
    }
    lines = [f"{name} = input{array.shape}" for name, array in feeds[0].items()]
    for node in model.graph.node:
        attributes = [f"{a.name}={helper.get_attribute_value(a)}" for a in node.attribute if not a.HasField("g")]
        arguments = [constants.get(name, name) for name in _reads(node)] + attributes
        lines.append(f"{', '.join(node.output)} = {node.op_type}({', '.join(arguments)})")
    return "\n".join([*lines, "return " + ", ".join(output.name for output in model.graph.output)])
