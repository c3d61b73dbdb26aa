"""Small model files for the readers' tests."""

import subprocess
from pathlib import Path

import anylane
import numpy as np
import pytest
from onnx import TensorProto, helper

SCHEMAS = Path(__file__).resolve().parents[2] / "src" / "formats"
X = np.array([1, -2, 3, -4], np.float32)
TENSORFLOW_TYPES = {
    "float32": "DT_FLOAT",
    "int32": "DT_INT32",
    "int64": "DT_INT64",
    "bool": "DT_BOOL",
    "uint8": "DT_QUINT8",
}


def onnx_model(nodes, initializers=(), shape=(4,), functions=(), opset=21, **graph_fields):
    """A model from the float input x to the output y."""
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    graph = helper.make_graph(nodes, "", [x], [helper.make_empty_tensor_value_info("y")], initializers, **graph_fields)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], functions=functions)


def adding(weights):
    """A model that adds the initializer w to x."""
    weights.name = "w"
    return onnx_model([helper.make_node("Add", ["x", "w"], ["y"])], [weights])


def function(name, nodes, inputs=("a",), outputs=("b",), opset=21, **fields):
    return helper.make_function("local", name, inputs, outputs, nodes, [helper.make_opsetid("", opset)], **fields)


def call(name, inputs, outputs, **attributes):
    return helper.make_node(name, inputs, outputs, domain="local", **attributes)


def field(number, content):
    length, size = b"", len(content)
    while size >= 0x80:
        length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def load(source, device="cpu", **options):
    if isinstance(source, str):
        source = source.encode()
    return anylane.load(source.SerializeToString() if hasattr(source, "graph") else source, device=device, **options)


def run(source, x=X, **options):
    (y,) = load(source, **options).run(x).values()
    return y


def assert_refused(source, message, x=X):
    with pytest.raises(anylane.Error, match=message):
        run(source, x)


def _dimensions(shape):
    return " ".join(f"dim {{ size: {size} }}" for size in shape)


def _attribute(value):
    match value:
        case bool():
            return f"b: {value}"
        case int():
            return f"i: {value}"
        case float():
            return f"f: {value}"
        case list():
            return f"list {{ i: {value} }}"
        case str() if value.startswith("DT_"):
            return f"type: {value}"
        case str():
            return value if "{" in value else f's: "{value}"'


def node(name, operation, *inputs, **attributes):
    """A TensorFlow node in text form. An attribute with braces in it is taken as it is."""
    entries = "".join(f' attr {{ key: "{key}" value {{ {_attribute(value)} }} }}' for key, value in attributes.items())
    return f'node {{ name: "{name}" op: "{operation}" input: {list(inputs)}{entries} }}\n'


def placeholder(name="x", dtype="float32", shape=None):
    declared = {} if shape is None else {"shape": f"shape {{ {_dimensions(shape)} }}"}
    return node(name, "Placeholder", dtype=TENSORFLOW_TYPES[dtype], **declared)


def constant(name, values):
    """Python's numbers become float32 and int32."""
    array = np.asarray(values)
    if not isinstance(values, np.ndarray) and array.dtype != bool:
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
    content = "".join(f"\\{byte:03o}" for byte in array.tobytes())
    fields = f"dtype: {TENSORFLOW_TYPES[array.dtype.name]} tensor_shape {{ {_dimensions(array.shape)} }}"
    return node(name, "Const", value=f'tensor {{ {fields} tensor_content: "{content}" }}')


def library(name, parameters, nodes, results):
    """A TensorFlow library of one function."""
    signature = [f'input_arg {{ name: "{parameter}" }}' for parameter in parameters]
    signature += [f'output_arg {{ name: "r{i}" }}' for i in range(len(results))]
    returns = "".join(f'ret {{ key: "r{i}" value: "{result}" }}' for i, result in enumerate(results))
    body = nodes.replace("node {", "node_def {")
    return f'library {{ function {{ signature {{ name: "{name}" {" ".join(signature)} }} {body} {returns} }} }}'


def tensorflow_binary(text):
    """The binary form of a TensorFlow graph, by protobuf's own compiler."""
    command = ["protoc", f"-I{SCHEMAS}", "--encode=tensorflow.Graph", "tensorflow.proto"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
