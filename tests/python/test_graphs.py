"""The graph builder."""

import anylane
import numpy as np
import pytest
from tiny_models import CONVOLUTION, filters, random, reference


def test_built_model_equals_the_file(device):
    graph = anylane.Graph()
    weights = filters(4, 3)
    convolved = graph.node("Conv", graph.input("x", [None, 3, None, None]), weights, None, pads=[1, 1, 1, 1])
    graph.output(graph.node("Relu", convolved, outputs="y"))
    weights[:] = 0
    loaded, x = anylane.load(graph, device), random(2, 3, 5, 7)
    assert loaded.inputs[0].shape == (None, 3, None, None)
    np.testing.assert_allclose(loaded.run(x)["y"], reference(CONVOLUTION, x), atol=1e-5)


def test_attributes_of_every_kind_and_several_outputs():
    graph = anylane.Graph()
    x, flag = graph.input("x", [4]), graph.input("flag", [], bool)
    left, right = graph.node("Split", x, num_outputs=2, outputs=2)
    scaled, padded = anylane.Graph(), anylane.Graph()
    scaled.output(scaled.node("LeakyRelu", left, alpha=0.5))
    padded.output(padded.node("Pad", right, pads=[1, 0], mode="edge", opset=2))
    graph.output(
        graph.node("If", flag, then_branch=scaled, else_branch=padded),
        graph.node("ConstantOfShape", [2], value=np.array([7], np.int32)),
        graph.node("Mul", graph.node("Constant", value_floats=[1, 2.5]), 2.0),
    )
    loaded = anylane.load(graph, "cpu")
    results = [[y.tolist() for y in loaded.run({"x": [-2, 1, 3, 4], "flag": flag}).values()] for flag in (True, False)]
    assert results == [[[-1, 1], [7, 7], [2, 5]], [[3, 3, 4], [7, 7], [2, 5]]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda graph: graph.node("Fancy", "x"), "Fancy"),
        (lambda graph: graph.node("Neg", "missing"), "missing"),
        (lambda graph: graph.node("Elu", "x", alpha={}), 'attribute "alpha"'),
        (lambda graph: graph.input("a\0b", [1]), "null"),
        (lambda graph: graph.input("y", [1] * 9), "axes"),
        (lambda graph: graph.input("y", [1], complex), "complex"),
    ],
)
def test_mistakes_are_named(build, message):
    graph = anylane.Graph()
    graph.input("x", [1])
    with pytest.raises(anylane.Error, match=message):
        graph.output(build(graph))
        anylane.load(graph, "cpu")
