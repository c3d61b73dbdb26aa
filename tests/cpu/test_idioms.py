"""Formulas that the CPU runs in one pass, their near misses, and its vector functions at awkward arguments."""

import math

import anylane
import numpy as np
import pytest
from onnx import parser

X = np.concatenate([np.linspace(-9, 9, 1001), [-1e30, -1e4, 1e4, 1e30, np.inf, np.nan]]).astype(np.float32)
erf = np.vectorize(math.erf)


def run(body, x):
    constants = "float root = {1.41421356}, float half = {0.5}, float one = {1}, float two = {2}, float zero = {0}"
    model = parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 20]> g (float[N] x) => (float[N] y) <{constants}> {{ {body} }}'
    )
    return anylane.load(model.SerializeToString(), "cpu").run(x)["y"]


ERROR = "t = Div(x, root) e = Erf(t) "
FORMULAS = {
    "y = Gelu(x)": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    ERROR + "g = Add(e, one) p = Mul(x, g) y = Mul(p, half)": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    ERROR + "g = Add(one, e) h = Mul(half, x) y = Mul(g, h)": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    ERROR + "g = Add(e, two) y = Mul(x, g)": lambda x: x * (2 + erf(x / 2**0.5)),
    ERROR + "g = Add(e, one) a = Abs(x) y = Mul(a, g)": lambda x: abs(x) * (1 + erf(x / 2**0.5)),
    "t = Div(two, x) e = Erf(t) g = Add(e, one) y = Mul(x, g)": lambda x: x * (1 + erf(2 / x)),
    "y = HardSwish(x)": lambda x: x * (x / 6 + 0.5).clip(0, 1),
    "g = HardSigmoid(x) y = Mul(g, x)": lambda x: x * (x / 5 + 0.5).clip(0, 1),
    "m = Mul(x, half) s = Add(m, one) g = Clip(s, zero, two) y = Mul(x, g)": lambda x: x * (x / 2 + 1).clip(0, 2),
}


@pytest.mark.parametrize("body", FORMULAS)
def test_formula(body):
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run(body, X), FORMULAS[body](X.astype(np.float64)), rtol=2e-6, atol=3e-6)


@pytest.mark.parametrize(
    ("operator", "function", "x"),
    [
        ("Sin", np.sin, np.arange(1900) * np.pi),
        ("Cos", np.cos, (np.arange(1900) + 0.5) * np.pi),
        ("Sin", np.sin, np.geomspace(1e-30, 1e30, 500)),
        ("Log", np.log, np.geomspace(2e-45, 3e38, 2000)),
        ("Log", np.log, np.linspace(0.7, 1.5, 2000)),
        ("Softplus", lambda x: np.logaddexp(x, 0), np.linspace(-20, 20, 2000)),
        ("Elu", np.expm1, -np.geomspace(1e-36, 100, 2000)),
    ],
)
def test_small_results_keep_their_digits(operator, function, x):
    x = x.astype(np.float32)
    np.testing.assert_allclose(run(f"y = {operator}(x)", x), function(x.astype(np.float64)), rtol=5e-7)


@pytest.mark.parametrize("operator", ["Sin", "Cos"])
def test_a_large_argument_changes_no_bit_of_its_neighbours(operator):
    x = np.linspace(-200, 200, 256, dtype=np.float32)
    mixed = np.concatenate([np.float32([1e5]), x[1:]])
    assert np.array_equal(run(f"y = {operator}(x)", x)[1:], run(f"y = {operator}(x)", mixed)[1:])
