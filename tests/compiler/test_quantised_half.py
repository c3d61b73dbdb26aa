"""A quantised product keeps its range and accuracy between products in FP16, as in a quantised transformer."""

import anylane
import numpy as np

GPU = "llvmpipe"
WEIGHTS = np.random.default_rng(0).integers(-127, 128, (64, 64)).astype(np.int8)


def float_product(graph, x, gain=1):
    return graph.node("MatMul", x, np.eye(64, dtype=np.float32) * np.float32(gain))


def run_in_half(graph, x):
    session = anylane.load(graph, GPU, "fp16").session(x.astype(np.float32))
    session.run()
    assert not session.info().overflowed
    return next(iter(session.outputs().values()))


def test_integer_sums_stay_exact():
    graph = anylane.Graph()
    levels = graph.node("QuantizeLinear", float_product(graph, graph.input("x", [8, 64])), 1.0)
    sums = graph.node("MatMulInteger", levels, WEIGHTS)
    graph.output(sums, float_product(graph, graph.node("DequantizeLinear", sums, 1e-5)))
    x = np.random.default_rng(1).integers(0, 256, (8, 64))
    np.testing.assert_array_equal(run_in_half(graph, x), x @ WEIGHTS)


def test_a_small_dynamic_scale_is_not_rounded():
    graph = anylane.Graph()
    x = float_product(graph, graph.input("x", [8, 64]))
    levels, scale, zero = graph.node("DynamicQuantizeLinear", x, outputs=3)
    sums = graph.node("Cast", graph.node("MatMulInteger", levels, WEIGHTS, zero), to=1)
    scales = graph.node("Mul", scale, np.linspace(1e-4, 2e-4, 64, dtype=np.float32))
    graph.output(float_product(graph, graph.node("Mul", sums, scales), 100))
    x = np.random.default_rng(1).normal(0, 0.02, (8, 64)).astype(np.float16).astype(np.float32)
    (expected,) = anylane.load(graph, "cpu").run(x).values()
    np.testing.assert_allclose(run_in_half(graph, x), expected, atol=0.01 * np.abs(expected).max())
