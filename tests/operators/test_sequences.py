"""Sequences inside a model, against ONNX Runtime."""

import anylane
import numpy as np
import onnx.parser
import onnxruntime
import pytest
from operators.single_node import reals

BODIES = {
    "split and pick": """
        parts = SplitToSequence<axis = 1>(x, two)
        y = SequenceAt(parts, back)
    """,
    "unbind, edit and stack": """
        rows = SplitToSequence<axis = 0, keepdims = 0>(x)
        count = SequenceLength(rows)
        last = Add(count, back)
        row = SequenceAt(rows, last)
        fewer = SequenceErase(rows)
        turned = SequenceInsert(fewer, row, back)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(turned)
    """,
    "construct and join": """
        negated = Neg(x)
        pair = SequenceConstruct(x, negated)
        y = ConcatFromSequence<axis = 1>(pair)
    """,
    "collect in a loop": """
        none = SequenceEmpty()
        yes = Constant<value = bool {1}>()
        all = Loop(two, yes, none) <body = step(int64 i, bool go, seq(float[]) old) => (bool again, seq(float[]) new) {
            again = Identity(go)
            row = Gather(x, i)
            new = SequenceInsert(old, row)
        }>
        y = ConcatFromSequence<axis = 0>(all)
    """,
}


@pytest.mark.parametrize("name", BODIES)
def test_matches_onnxruntime(name, device):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 18]>
        sequences (float[3, 6] x) => (float[] y) <int64 two = {{2}}, int64 back = {{-1}}> {{ {BODIES[name]} }}
    """).SerializeToString()
    feeds = {"x": reals(3, 6)}
    (expected,) = onnxruntime.InferenceSession(model).run(None, feeds)
    np.testing.assert_array_equal(anylane.load(model, device).run(feeds)["y"], expected, strict=True)
