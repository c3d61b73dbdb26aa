"""A product with few rows and very many terms, such as the Gram matrix of a picture's colours."""

import anylane
import numpy as np
import pytest
from onnx import parser

MODEL = (
    '<ir_version: 9, opset_import: ["" : 20]> g (float[M, K] x, float[K, 1] w) => (float[M, 1] y) {y = MatMul(x, w)}'
)
TERMS = 2**17


@pytest.mark.parametrize("rows", [1, 2, 3, 15])
def test_later_terms_are_not_rounded_away(rows):
    model = anylane.load(parser.parse_model(MODEL).SerializeToString(), "cpu")
    inputs = {"x": np.full((rows, TERMS), 0.1, np.float32), "w": np.ones((TERMS, 1), np.float32)}
    np.testing.assert_allclose(model.run(inputs)["y"], TERMS / 10, rtol=1e-4)
