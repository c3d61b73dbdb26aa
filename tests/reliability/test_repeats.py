"""The same input gives the same bits, run after run."""

import numpy as np
import pytest
import tiny_models
from reliability.repeats import count_differing

# Long sums that threads could share, and a scatter in which many updates meet.
NETWORK = tiny_models.model(
    """(float[1,16,12,12] x) => (y) { a = Conv<pads = [1,1,1,1]>(x, filters)
        b = Reshape(a, rows)
        c = MatMul(b, weights)
        d = Softmax(c)
        y = ScatterElements<axis = 1, reduction = "add">(d, places, c) }""",
    filters=tiny_models.filters(32, 16),
    rows=np.array([2, 2304]),
    weights=tiny_models.random(2304, 40) / 48,
    places=np.arange(80).reshape(2, 40) % 3,
)


@pytest.mark.parametrize("precision", [None, "fp16"])
def test_repeats_are_bit_identical(device, precision):
    assert count_differing(NETWORK, device, precision, runs=30) == 0
