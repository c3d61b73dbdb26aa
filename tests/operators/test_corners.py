"""What ONNX's operator documents say of cases that neither its own tests nor ONNX Runtime cover."""

import math

import anylane
import numpy as np
import onnx
import pytest
from operators.single_node import fixed, node, reals

ROW = np.float32([[[[1, 2, 4]]]])
HEADS = reals(1, 2, 3, 4)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (node("Erf", np.int32([-9, 0, 9]), opset=9), np.int32([-1, 0, 1])),
        (node("Pow", np.float16([60000]), np.float32([0.9003])), np.float16([math.pow(60000, 0.9003)])),
        (node("Pow", np.float16([-1]), np.int32([2049])), np.float16([-1])),
        (node("Range", fixed(0.1), fixed(0.7), fixed(0.2)), np.float32([0.1, 0.3, 0.5])),
        (
            node("GridSample", ROW, np.float32([[[[1e9, 0], [-np.inf, 0]]]]), padding_mode="border"),
            np.float32([[[[4, 1]]]]),
        ),
    ],
    ids=lambda value: getattr(value, "operator", ""),
)
def test_value(case, expected, device):
    np.testing.assert_allclose(case.run(device)[0], expected, rtol=1e-6, strict=True)


def test_attention_of_opset_23_broadcasts_a_mask_of_one_key():
    plain = node("Attention", HEADS, HEADS, HEADS, opset=23).run()
    np.testing.assert_allclose(node("Attention", HEADS, HEADS, HEADS, reals(3, 1), opset=23).run(), plain, atol=1e-6)


def run_text(opset, text, *arrays):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> graph {text}')
    loaded = anylane.load(model.SerializeToString(), "cpu")
    return list(loaded.run({info.name: array for info, array in zip(loaded.inputs, arrays, strict=True)}).values())


@pytest.mark.parametrize(("outputs", "expected"), [("y", [1, 3]), ("y, a, b, c, d", [-1, 1])])
def test_batch_normalization_of_opset_9_trains_when_it_lists_its_statistics(outputs, expected):
    text = f"""(float[2,1] x) => (float[2,1] y) <float[1] one = {{1}}, float[1] zero = {{0}}>
        {{ {outputs} = BatchNormalization(x, one, zero, zero, one) }}"""
    np.testing.assert_allclose(run_text(9, text, np.float32([[1], [3]]))[0].flatten(), expected, atol=1e-4)


def batched_scan(lengths):
    return f"""(float[2] first, float[2,3] x) => (float[2] last, float[2,3] sums) <int64[2] lengths = {{3, 2}}> {{
        last, sums = Scan<num_scan_inputs = 1, directions = [1], body = body (float a, float b) => (float c, float d)
            {{ c = Add(a, b) d = Identity(c) }}>({lengths}, first, x) }}"""


def test_scan_of_opset_8_walks_each_sample():
    arrays = np.float32([0, 100]), np.float32([[1, 2, 3], [4, 5, 6]])
    last, sums = run_text(8, batched_scan('""'), *arrays)
    assert (last.tolist(), sums.tolist()) == ([6, 115], [[3, 5, 6], [106, 111, 115]])
    with pytest.raises(anylane.Error, match="not supported: Scan with sequence_lens"):
        run_text(8, batched_scan("lengths"), *arrays)
