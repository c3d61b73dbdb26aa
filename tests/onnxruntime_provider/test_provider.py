"""The execution provider, as a user of ONNX Runtime meets it. ONNX Runtime's own CPU provider is the reference."""

from concurrent.futures import ThreadPoolExecutor

import anylane
import anylane.onnxruntime as provider
import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph
from operators import conformance
from tiny_models import CONVOLUTION, filters, model, random


def open_session(source, device, **arguments):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return provider.session(source, device, options=options, **arguments)


def placement(session):
    """The operators of each of Anylane's groups, and those that ONNX Runtime kept."""
    groups, kept = [], []
    for part in session.get_provider_graph_assignment_info():
        operators = sorted(node.op_type for node in part.get_nodes())
        if part.ep_name == provider.PROVIDER:
            groups.append(operators)
        else:
            kept += operators
    return sorted(groups), sorted(kept)


def assert_same(session, source, **inputs):
    expected = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"]).run(None, inputs)
    for actual, wanted in zip(session.run(None, inputs), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_a_supported_model_runs_whole_at_any_shape(device):
    session = open_session(CONVOLUTION, device)
    assert placement(session) == ([["Conv", "Relu"]], [])
    for shape in [(1, 3, 9, 7), (2, 3, 5, 11), (1, 3, 9, 7), (0, 3, 4, 4)]:
        assert_same(session, CONVOLUTION, x=random(*shape))


def test_an_unsupported_node_splits_the_model(device):
    # The sum goes around the node that is left, so it must not share a group with the first convolution.
    content = model(
        """(float[1,3,h,w] x) => (float[1,4,h,w] y, float[1,4,h,w] a) {
            a = Conv<pads = [1,1,1,1]>(x, first)
            noise = RandomUniformLike<low = 2.0, high = 2.0>(a)
            b = Conv<pads = [1,1,1,1]>(noise, second)
            y = Sub(a, b)
        }""",
        first=filters(4, 3),
        second=filters(4, 4),
    )
    session = open_session(content, device)
    assert placement(session) == ([["Conv"], ["Conv", "Sub"]], ["RandomUniformLike"])
    assert_same(session, content, x=random(1, 3, 6, 5))


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("text = Cast<to = 8>(a)\n b = Cast<to = 1>(text)", ["Cast", "Cast"]),
        (
            "parts = SplitToSequence(a)\n b = ConcatFromSequence<axis = 0>(parts)",
            ["ConcatFromSequence", "SplitToSequence"],
        ),
        ("b = Dropout(a, tiny, yes)", ["Dropout"]),
    ],
    ids=["type", "sequence", "mode"],
)
@pytest.mark.parametrize("size", ["4", "n"])
def test_what_the_library_would_refuse_is_left(body, kept, size):
    text = f"(float[{size}] x) => (float[{size}] y) {{ a = Neg(x)\n {body}\n y = Abs(b) }}"
    content = model(text, **({"tiny": np.float32(1e-20), "yes": np.True_} if "tiny" in body else {}))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    session = provider.session(content, "cpu", options=options)
    assert placement(session) == ([["Abs"], ["Neg"]], kept)
    assert_same(session, content, x=random(4))


def test_float64_is_taken_only_on_the_cpu(device):
    content = model("(double[3] x) => (double[3] y) { y = Sqrt(x) }")
    session = open_session(content, device)
    assert placement(session) == (([["Sqrt"]], []) if device == "cpu" else ([], ["Sqrt"]))
    assert_same(session, content, x=np.array([1.0, 2.0, 1e300]))


def test_bodies_use_the_values_and_constants_around_them(device):
    content = model(
        """(float[2,3] x, bool flag, int64 rounds) => (float[2,3] y, float[2,3] z) {
            a = Neg(x)
            b = If<then_branch = one () => (float[2,3] p) { p = MatMul(a, weights) },
                   else_branch = two () => (float[2,3] q) { q = Abs(a) }>(flag)
            y = Sub(b, a)
            z = Loop<body = three (int64 i, bool go, float[2,3] s) => (bool on, float[2,3] t) {
                on = Identity(go)
                t = Mul(s, y)
            }>(rounds, , x)
        }""",
        weights=random(3, 3),
    )
    session = open_session(content, device)
    groups, kept = placement(session)
    assert kept == ["If", "Loop"] and ["MatMul"] in groups
    for flag in (True, False):
        assert_same(session, content, x=random(2, 3), flag=np.array(flag), rounds=np.array(3))


def test_wrong_shapes_in_a_branch_matter_only_when_it_is_taken():
    content = model(
        """(float[2,3] x, bool flag) => (float[a,b] y) {
            y = If<then_branch = one () => (float[a,b] p) { p = Neg(x) },
                   else_branch = two () => (float[a,b] q) { s = Shape(x)\n t = Add(s, s)\n q = Reshape(x, t) }>(flag)
        }"""
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, x = provider.session(content, "cpu", options=options), random(2, 3)
    np.testing.assert_array_equal(session.run(None, {"x": x, "flag": np.array(True)})[0], -x)
    with pytest.raises(InvalidGraph, match="cannot reshape"):
        session.run(None, {"x": x, "flag": np.array(False)})


def test_shapes_that_depend_on_data(device):
    content = model(
        "(float[n] x, int64[2] shape) => (int64[1,k] places, float[a,b] folded, float[n] negated) {"
        " positive = Relu(x)\n places = NonZero(positive)\n folded = Reshape(x, shape)\n negated = Neg(x) }"
    )
    session = open_session(content, device)
    assert placement(session)[1] == []
    for x, shape in [(random(6), [2, 3]), (random(6, seed=1), [3, 2]), (-np.ones(4, np.float32), [4, 1])]:
        assert_same(session, content, x=x, shape=np.array(shape))


def test_external_data(device, tmp_path):
    path = tmp_path / "модель.onnx"
    onnx.save(
        onnx.load_from_string(CONVOLUTION), path, save_as_external_data=True, location="weights", size_threshold=0
    )
    assert (tmp_path / "weights").stat().st_size > 0
    session = open_session(path, device)
    assert placement(session)[1] == []
    assert_same(session, CONVOLUTION, x=random(1, 3, 5, 5))


def test_an_initializer_that_is_an_input_may_be_replaced(device):
    content = model(
        "(float[2,3] x, float[3,3] weights) => (float[2,3] y) { y = MatMul(x, weights) }", weights=random(3, 3)
    )
    session = open_session(content, device)
    assert placement(session)[1] == []
    assert_same(session, content, x=random(2, 3))
    assert_same(session, content, x=random(2, 3), weights=random(3, 3, seed=1))


def test_a_node_that_no_output_needs_is_harmless():
    content = model("(float[2] x) => (float[2] y) { y = RandomUniformLike<low = 1.0, high = 1.0>(x)\n idle = Neg(y) }")
    assert_same(open_session(content, "cpu"), content, x=random(2))


def test_threads_share_a_session(device):
    session = open_session(CONVOLUTION, device)
    inputs = [random(1, 3, 8 + seed % 2, 8, seed=seed) for seed in range(8)]
    alone = [session.run(None, {"x": x})[0] for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs * 8))
    for actual, expected in zip(together, alone * 8, strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_precision_and_overflow(capfd):
    content = model(
        "(float[1,16,8,8] x) => (float[1,16,4,4] y) { a = Conv(x, weights)\n y = Conv(a, weights) }",
        weights=filters(16, 16),
    )
    x = random(1, 16, 8, 8)
    session = open_session(content, "llvmpipe", precision="fp16")
    half, single = (anylane.load(content, "llvmpipe", precision).run(x)["y"] for precision in ("fp16", None))
    assert not np.array_equal(half, single)
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], half)
    np.testing.assert_allclose(session.run(None, {"x": x * 1e6})[0] / 1e6, single, atol=1e-4)
    assert "FP16 overflowed" in capfd.readouterr().err


def test_the_provider_may_be_named_once_it_is_registered():
    provider.register()
    session = onnxruntime.InferenceSession(CONVOLUTION, providers=[(provider.PROVIDER, {"device": "cpu"})])
    assert session.get_providers()[0] == provider.PROVIDER
    assert_same(session, CONVOLUTION, x=random(1, 3, 4, 4))


def test_falling_back_to_the_cpu_is_said(capfd):
    if any(device.kind in ("discrete", "integrated") for device in anylane.devices()):
        pytest.skip("this machine has a GPU")
    provider.session(CONVOLUTION)
    assert "no Vulkan GPU was found" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"device": "abacus"}, 'there is no device "abacus"'),
        ({"precision": "fp8"}, "must be fp16 or fp32"),
        ({"threads": "2x"}, "threads must be a positive number"),
        ({"devise": "cpu"}, 'there is no option "devise"'),
    ],
)
def test_a_wrong_option_is_named(settings, words):
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(provider.register(), settings)
    with pytest.raises((Fail, InvalidArgument, RuntimeError), match=words):
        onnxruntime.InferenceSession(CONVOLUTION, options, enable_fallback=False)


def test_a_failed_run_names_the_cause_and_the_session_lives_on(device):
    content = model("(float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    session = open_session(content, device)
    with pytest.raises(InvalidArgument, match="out of range"):
        session.run(None, {"x": random(3), "i": np.array([3])})
    assert_same(session, content, x=random(3), i=np.array([2]))


def test_onnx_node_tests():
    """Whatever the library passes alone, and ONNX Runtime can load, passes through the provider too."""
    whole = 0
    for case in conformance.cases_in(conformance.DATA / "node"):
        if conformance.run_case(case, "cpu")[0] != conformance.Outcome.PASSED or not is_loadable(case / "model.onnx"):
            continue
        session = open_session(case / "model.onnx", "cpu", threads=1)
        whole += not placement(session)[1]
        data = case / "test_data_set_0"
        inputs = zip(session.get_inputs(), conformance.read_tensors(data, "input"), strict=True)
        results = session.run(None, {info.name: array for info, array in inputs})
        for actual, expected in zip(results, conformance.expected_outputs(case, data), strict=True):
            conformance.compare(actual, expected)
    assert whole > 1200


def is_loadable(path):
    """ONNX Runtime 1.26 reads opsets up to 26, and its Python package has no bfloat16."""
    proto = onnx.load(path)
    types = {value.type.tensor_type.elem_type for value in (*proto.graph.input, *proto.graph.output)}
    return proto.opset_import[0].version <= 26 and onnx.TensorProto.BFLOAT16 not in types
