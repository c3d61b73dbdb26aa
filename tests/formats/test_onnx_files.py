"""The ways in which an ONNX file can say things: tensors, external data, functions and old versions."""

import numpy as np
import onnx
import pytest
from formats.files import X, adding, assert_refused, call, function, load, onnx_model, run
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node

W = np.array([10, 20, 30, 40], np.float32)
TYPES = "FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 BOOL INT4 UINT4 INT2 UINT2"


def referring(node, name, reference, kind=AttributeProto.FLOAT):
    node.attribute.append(AttributeProto(name=name, ref_attr_name=reference, type=kind))
    return node


@pytest.mark.parametrize("count", [5, 5001])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", TYPES.split())
def test_tensor_storage(name, raw, count):
    kind = getattr(TensorProto, name)
    values = np.resize(
        [0, 1, 1, 0, 1] if name == "BOOL" else [0, 3, 1, 2, 3] if "U" in name[0] else [0, -2, 1, -1, 1], count
    )
    typed = values.astype(helper.tensor_dtype_to_np_dtype(kind))
    tensor = numpy_helper.from_array(typed, "w") if raw else helper.make_tensor("w", kind, [count], typed)
    model = onnx_model([make_node("Cast", ["w"], ["y"], to=TensorProto.INT32)], [tensor])
    np.testing.assert_array_equal(run(model), values)


def test_a_widened_constant_is_refused_where_its_type_matters():
    model = onnx_model([make_node("CastLike", ["x", "w"], ["y"])], [helper.make_tensor("w", TensorProto.INT4, [], [1])])
    assert_refused(model, "not supported: CastLike on type INT4")


def test_an_initializer_that_is_also_an_input_is_a_constant():
    model = adding(numpy_helper.from_array(W))
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [4]))
    np.testing.assert_array_equal(run(model), X + W)


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
@pytest.mark.parametrize("as_node", [False, True])
def test_sparse_tensors(indices, as_node):
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(W[:2], "w"), numpy_helper.from_array(np.array(indices)), [2, 2]
    )
    nodes = [make_node("Constant", [], ["w"], sparse_value=sparse)] * as_node + [make_node("Neg", ["w"], ["y"])]
    model = onnx_model(nodes, sparse_initializer=[] if as_node else [sparse])
    np.testing.assert_array_equal(run(model), [[0, -10], [-20, 0]])


def test_declared_shapes_and_metadata():
    model = onnx_model([make_node("Relu", ["x"], ["y"])], shape=["batch", -1, None, 4])
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.FLOAT, [7, 7]))
    helper.set_model_props(model, {"names": "{0: 'café'}"})
    loaded = load(model)
    assert loaded.inputs[0].shape == (None, None, None, 4)
    assert loaded.metadata("names") == "{0: 'café'}"
    assert loaded.run(X.reshape(1, 1, 1, 4))["y"].shape == (1, 1, 1, 4)


def test_the_oldest_files_have_no_opset_and_no_attribute_types():
    model = onnx_model([make_node("LeakyRelu", ["x"], ["y"], alpha=0.5)])
    model.ir_version = 2
    model.ClearField("opset_import")
    model.graph.node[0].attribute[0].ClearField("type")
    np.testing.assert_array_equal(run(model), [1, -1, 3, -2])


def test_everything_unsupported_is_named_and_can_be_avoided():
    nodes = [
        make_node("Relu", ["x"], ["kept"]),
        make_node("Attention", ["kept", "text", "list"], ["a"], "heads", domain="com.example"),
        make_node("Mystery", ["a"], ["y"]),
    ]
    model = onnx_model(nodes, [helper.make_tensor("text", TensorProto.STRING, [], [b"hello"])])
    model.graph.input.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    assert_refused(
        model, r'com.example.Attention \("heads"\); Mystery \("y"\); type sequence \("list"\); type STRING \("text"\)'
    )
    np.testing.assert_array_equal(run(model, outputs=["kept"]), [1, 0, 3, 0])


def test_functions_pass_attributes_down_and_fall_back_on_defaults(device):
    leak = function(
        "Leak",
        [referring(make_node("LeakyRelu", ["a"], ["b"]), "alpha", "slope")],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    twice = function("Twice", [referring(call("Leak", ["a"], ["x"]), "slope", "first"), call("Leak", ["x"], ["b"])])
    model = onnx_model([call("Twice", ["x"], ["a"], first=0.25), call("Twice", ["a"], ["y"])], functions=[twice, leak])
    np.testing.assert_array_equal(run(model, device=device), np.where(X < 0, X / 32, X))


def test_functions_have_overloads_opsets_and_optional_arguments():
    clip = [make_node("Clip", ["a", "low", "high"], ["b"])]
    functions = [
        function("F", clip, ["a", "low", "high"], ["a", "b"], overload="new"),
        function("F", [make_node("Clip", ["a"], ["b"], min=-3.0)], opset=6, overload="old"),
    ]
    nodes = [call("F", ["x", "", "two"], ["", "t"], overload="new"), call("F", ["t"], ["y"], overload="old")]
    model = onnx_model(nodes, [numpy_helper.from_array(np.float32(2), "two")], functions=functions)
    np.testing.assert_array_equal(run(model), [1, -2, 2, -3])


@pytest.mark.parametrize("flag", [True, False])
def test_a_graph_attribute_keeps_the_names_of_where_it_was_written(flag):
    def branch(operator, source):
        return helper.make_graph(
            [make_node(operator, [source], ["r"])], "", [], [helper.make_empty_tensor_value_info("r")]
        )

    choice = referring(
        make_node("If", ["c"], ["b"], else_branch=branch("Abs", "x")), "then_branch", "given", AttributeProto.GRAPH
    )
    nodes = [make_node("Relu", ["x"], ["p"]), call("Choose", ["flag", "p"], ["y"], given=branch("Neg", "x"))]
    model = onnx_model(
        nodes, [numpy_helper.from_array(np.array(flag), "flag")], functions=[function("Choose", [choice], ["c", "x"])]
    )
    np.testing.assert_array_equal(run(model), -X if flag else np.maximum(X, 0))


@pytest.fixture
def saved(tmp_path):
    """A model with its weights in a file beside it."""
    path = tmp_path / "model.onnx"
    onnx.save(adding(numpy_helper.from_array(W)), path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def test_external_data_in_a_hugging_face_cache(saved, tmp_path):
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for name, blob in [("model.onnx", "1f"), ("data", "2e")]:
        (tmp_path / name).rename(tmp_path / "blobs" / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    np.testing.assert_array_equal(run(snapshot / saved.name), X + W)


def test_external_data_by_a_bare_file_name(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    np.testing.assert_array_equal(run(saved.relative_to(saved.parent)), X + W)


def test_external_data_needs_a_path(saved):
    assert_refused(saved.read_bytes(), "load the model by its path")


@pytest.mark.parametrize("external", [False, True])
def test_a_model_outlives_its_files(tmp_path, external):
    weights = np.arange(40_000, dtype=np.float32).reshape(-1, 4)
    onnx.save(adding(numpy_helper.from_array(weights)), tmp_path / "m.onnx", save_as_external_data=external)
    model = load(tmp_path / "m.onnx")
    for path in tmp_path.iterdir():
        path.write_bytes(b"")
    np.testing.assert_array_equal(model.run(X)["y"], X + weights)
