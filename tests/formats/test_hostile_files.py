"""A model file is untrusted: whatever is in it, it loads or is refused with a message that names the cause."""

import contextlib
import gzip
import os
import pickle
import struct

import anylane
import numpy as np
import pytest
from formats.files import (
    X,
    adding,
    assert_refused,
    call,
    constant,
    field,
    function,
    library,
    load,
    node,
    onnx_model,
    placeholder,
    run,
    tensorflow_binary,
)
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

PICTURE = np.ones((1, 4, 4, 4), np.float32)
SAME = {"padding": "SAME", "strides": [1, 1, 1, 1]}


FOREIGN_FILES = {
    "the file is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "web page": b"\n\n<!DOCTYPE html>\n<html lang='en'>",
    "zip file: a PyTorch checkpoint": b"PK\x03\x04\0\0\x08\x08",
    "pickle": pickle.dumps({"weights": [1]}, 2),
    "HDF5": b"\x89HDF\r\n\x1a\n\0\0",
    "SavedModel": b"\x08\x01" + field(2, field(1, field(4, b"serve"))),
    "SavedModel; freeze": b"saved_model_schema_version: 1\n",
    "TensorFlow Lite": b"\x1c\0\0\0TFL3\0\0",
    "safetensors": struct.pack("<Q", 8) + b'{"a":{}}',
    "compressed": gzip.compress(b"model", mtime=0),
    "UTF-16 text; save it as UTF-8": "node {}".encode("utf-16"),
    "ONNX tensor, not a model": numpy_helper.from_array(X).SerializeToString(),
    "JSON": b'{"irVersion": "10"}',
    "not an ONNX model, a TensorFlow": b"Entry not found",
    "not an ONNX model": bytes(64),
}


@pytest.mark.parametrize("message", FOREIGN_FILES)
def test_foreign_files(message, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(FOREIGN_FILES[message])
    assert_refused(path, f"model.onnx: .*{message}")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [-4]}, "negative dimension"),
        ({"dims": [1] * 9}, "rank is 9"),
        ({"dims": [2**32, 2**32]}, "too large"),
        ({"dims": [0, 2**62, 4]}, "too large"),
        ({"dims": [2**36]}, "holds 0 values"),
        ({"dims": [4], "raw_data": bytes(15)}, "holds 15 bytes, but its shape needs 16"),
        ({"dims": [4], "float_data": [1] * 5}, "holds 5 values"),
        ({"dims": [4], "int64_data": [1] * 4}, "holds 0 values"),
    ],
)
def test_onnx_tensors(fields, message):
    assert_refused(adding(TensorProto(data_type=TensorProto.FLOAT, **fields)), f'tensor "w": .*{message}')


@pytest.mark.parametrize(("shape", "message"), [([-2], "negative"), ([2**40, 2**40], "too large"), ([1] * 9, "rank 9")])
def test_onnx_inputs(shape, message):
    assert_refused(onnx_model([make_node("Relu", ["x"], ["y"])], shape=shape), message)


@pytest.mark.parametrize(
    ("indices", "dims", "message"),
    [
        ([4], [4], "out of range"),
        ([-1], [4], "out of range"),
        ([[0, 2]], [2, 2], "out of range"),
        ([0, 1], [4], "do not match"),
        ([0], [2**36], "far more memory"),
    ],
)
def test_sparse_tensors(indices, dims, message):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(X[:1], "y"), numpy_helper.from_array(np.array(indices)), dims
    )
    assert_refused(onnx_model([], sparse_initializer=[sparse]), message)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "{root}/secret"}, "outside the model's folder"),
        ({"location": "../secret"}, "outside the model's folder"),
        ({"location": "inner/../../secret"}, "outside the model's folder"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "linked_folder/secret"}, "outside the model's folder"),
        ({"location": "neighbour"}, "outside the model's folder"),
        ({"location": "fifo"}, "not a regular file"),
        ({"location": "inner"}, "a folder"),
        ({"location": "missing"}, "No such file"),
        ({}, "no location"),
        ({"location": "data", "offset": "1"}, "past the end"),
        ({"location": "data", "offset": str(2**64 - 8)}, "past the end"),
        ({"location": "data", "offset": "-8"}, "not a byte count"),
        ({"location": "data", "length": "12"}, "has 12 bytes, but its shape needs 16"),
    ],
)
def test_external_data(entries, message, tmp_path):
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    for path in [tmp_path / "secret", tmp_path / "model2", folder / "data"]:
        path.write_bytes(X.tobytes())
    for name, target in [("link", "../secret"), ("linked_folder", ".."), ("neighbour", "../model2")]:
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "fifo")
    weights = TensorProto(data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        weights.external_data.add(key=key, value=value.format(root=tmp_path))
    (folder / "m.onnx").write_bytes(adding(weights).SerializeToString())
    assert_refused(folder / "m.onnx", message)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([make_node("Add", ["x", "a"], ["y"]), make_node("Neg", ["y"], ["a"])], "cycle"),
        ([make_node("Neg", ["ghost"], ["y"])], 'nothing defines tensor "ghost"'),
        ([make_node("Neg", ["x"], ["y"])] * 2, "defined twice"),
        ([make_node("Add", ["x"], ["y"])], "needs at least 2"),
        ([make_node("Softmax", ["x"], ["y"], axis="last")], "axis"),
        ([make_node("Softmax", ["x"], ["y"], axis=4)], "axis"),
        ([make_node("Conv", ["x", "x"], ["y"], strides=[0, 1])], "stride"),
        ([make_node("Conv", ["x", "x"], ["y"], group=0)], "group"),
        ([make_node("DepthToSpace", ["x"], ["y"], blocksize=0)], "blocksize"),
        ([make_node("Neg", ["\x1b[2J\n"], ["y"])], r'"\?\[2J\?"'),
    ],
)
def test_onnx_nodes(nodes, message):
    assert_refused(onnx_model(nodes, shape=PICTURE.shape), message, PICTURE)


def test_an_opset_from_the_future():
    assert_refused(onnx_model([make_node("Neg", ["x"], ["y"])], opset=1000), "opset 1000 is newer")


def test_recursive_functions():
    functions = [function("F", [call("G", ["a"], ["b"])]), function("G", [call("F", ["a"], ["b"])])]
    assert_refused(onnx_model([call("F", ["x"], ["y"])], functions=functions), 'function "F" calls itself')


@pytest.mark.parametrize(
    ("depth", "calls", "message"), [(5000, 1, "nested more than"), (60, 2, "more than 100000 calls")]
)
def test_inlining_is_bounded(depth, calls, message):
    functions = [function(f"F{i}", [call(f"F{i + 1}", ["a"], [])] * calls) for i in range(depth)]
    assert_refused(onnx_model([call("F0", ["x"], ["y"])], functions=[*functions, function(f"F{depth}", [])]), message)


def test_a_function_that_repeats_a_large_attribute():
    large = function("F", [make_node("Constant", [], ["b"], value_ints=[0] * 1_000_000)])
    assert_refused(onnx_model([call("F", ["x"], [f"y{i}"]) for i in range(999)], functions=[large]), "far more memory")


def test_a_tensorflow_function_that_calls_itself():
    again = node("y", "PartitionedCall", "x", f='func { name: "f" }')
    assert_refused(placeholder() + again + library("f", ["x"], again, ["y:output:0"]), "nested more than")


def test_an_endless_loop_is_stopped():
    names = [helper.make_empty_tensor_value_info(name) for name in ["count", "going", "value"]]
    loop = make_node("Loop", ["", "true", "x"], ["y"], body=helper.make_graph([], "", names, names[1:]))
    assert_refused(onnx_model([loop], [numpy_helper.from_array(np.array(True), "true")]), "iterations")


def test_folding_a_vast_constant_is_refused():
    nodes = [make_node("Range", ["zero", "end", "one"], ["counted"]), make_node("CumSum", ["counted", "zero"], ["y"])]
    numbers = [numpy_helper.from_array(np.int64(n), name) for name, n in [("zero", 0), ("one", 1), ("end", 2**39)]]
    assert_refused(onnx_model(nodes, numbers), "memory|large")


@pytest.mark.parametrize("operation", ["Gather", "ScatterElements"])
@pytest.mark.parametrize("index", [4, -5, 2**40])
def test_indices_out_of_range_at_run_time(operation, index, device):
    inputs = ["w", "indices"] + ["w"] * (operation != "Gather")
    nodes = [make_node("Cast", ["x"], ["indices"], to=TensorProto.INT64), make_node(operation, inputs, ["y"])]
    model = load(onnx_model(nodes, [numpy_helper.from_array(X, "w")]), device)
    with pytest.raises(anylane.Error, match="out of range"):
        model.run(np.float32([0, 1, 2, index]))
    np.testing.assert_array_equal(model.run(np.float32([3, 2, 1, 0]))["y"], X[::-1])


def test_deep_nesting():
    graph = b""
    for _ in range(10_000):
        graph = field(1, field(5, field(6, graph)))
    assert_refused(b"\x08\x08" + field(7, graph), "nested more than")
    assert_refused("graph { " + "node { attribute { g { " * 100_000, "nested more than")
    assert_refused("node { " + "unknown { " * 100_000, "nested more than")


def test_a_message_repeated_until_merging_it_is_quadratic():
    assert_refused(b"\x08\x08" + field(7, field(1, b"")) * 200_000, "far more memory")


def tensor_node(fields):
    return node("w", "Const", value=f"tensor {{ dtype: DT_FLOAT {fields} }}")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (tensor_node("tensor_shape { dim { size: -1 } }"), "negative dimension"),
        (tensor_node("tensor_shape { dim { size: 68719476736 } } float_val: 1"), "far more memory"),
        (tensor_node("float_val: [1, 2]"), "holds 2 values"),
        (tensor_node('tensor_content: "abc"'), "holds 3 bytes"),
        (node("w", "Const"), "no value"),
        (placeholder(), "defined twice"),
        (node("w", "Neg", "ghost"), 'nothing defines tensor "ghost"'),
        (node("w", "Neg", "x:1"), 'nothing defines tensor "x:1"'),
        (node("v", "Neg", "x") + node("w", "Neg", "v:7"), "Neg output 7"),
        (node("w", "Identity", "w"), "cycle"),
        (node("w", "Neg"), "Neg cannot take 0 inputs"),
        (node("w", "LeakyRelu", "x", alpha="much"), '"alpha" is not a float'),
        (node("w", "Conv2D", "x", "x", padding="SAME", strides=[1, 0, 1, 1]), "stride"),
        (node("w", "Conv2D", "x", "x", padding="SAME", strides=[1, 1]), "2 strides for 4 axes"),
        (node("w", "Conv2D", "x", "x", padding="EXPLICIT"), "padding"),
        (
            node("w", "MaxPool", "x", ksize=[1, 1, 1, 2], **SAME),
            "MaxPool with kernel_shape across the batch or the channels",
        ),
        (node("w", "DepthToSpace", "x", block_size=0), "blocksize"),
        (node("w", "Unpack", "x", num=-1), "cannot have -1 outputs"),
        (constant("a", 9) + node("w", "ConcatV2", "x", "x", "a"), "axis"),
        (constant("b", [0]) + node("w", "SpaceToBatchND", "x", "b", "b"), "not positive"),
        (node("w", "VariableV2"), "VariableV2 in a graph that was not frozen"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_tensorflow_nodes(nodes, message):
    assert_refused(placeholder() + nodes + node("y", "Neg", "w"), message, PICTURE)


def small_files():
    return {
        "onnx": adding(numpy_helper.from_array(X)).SerializeToString(),
        "tensorflow": tensorflow_binary(placeholder() + constant("w", X) + node("y", "Add", "x", "w")),
        "text": (placeholder() + constant("w", X) + node("y", "Add", "x", "w")).strip().encode(),
    }


@pytest.mark.parametrize("kind", ["onnx", "tensorflow", "text"])
def test_every_truncation_is_refused_and_no_changed_byte_crashes(kind):
    whole = small_files()[kind]
    np.testing.assert_array_equal(run(whole), 2 * X)
    for position in range(len(whole)):
        with pytest.raises(anylane.Error):
            load(whole[:position])
        for byte in b"\0\x01\x7f\x80\xff":
            with contextlib.suppress(anylane.Error):
                load(whole[:position] + bytes([byte]) + whole[position + 1 :]).run(X)
