"""Large graphs give right results, and a larger job takes no more than its share of memory and work."""

import anylane
import numpy as np
import pytest
import tiny_models
from reliability.large_graphs import GRAPHS, run


@pytest.mark.parametrize("graph", GRAPHS, ids=lambda graph: graph.__name__)
def test_ten_thousand_nodes(graph):
    content, expected = graph(10_000)
    np.testing.assert_array_equal(run(content, "cpu"), expected)


NETWORK = tiny_models.model(
    """(float[n,3,h,w] x) => (y) { a = Conv<pads = [1,1,1,1]>(x, first)
        b = MaxPool<kernel_shape = [2,2], strides = [2,2]>(a)
        c = Resize<mode = "linear">(b, , twice)
        d = Concat<axis = 1>(a, c)
        y = Conv(d, second) }""",
    first=tiny_models.filters(16, 3),
    second=tiny_models.filters(3, 32),
    twice=np.float32([1, 1, 2, 2]),
)


@pytest.mark.parametrize("shape", [(10, 3, 32, 32), (1, 3, 64, 160)], ids=["batch", "picture"])
def test_ten_times_the_input_takes_ten_times_the_memory(shape, device):
    model = anylane.load(NETWORK, device)
    usual, large = (model.session(np.zeros(size, np.float32)).info() for size in [(1, 3, 32, 32), shape])
    assert usual.working_bytes < large.working_bytes <= 10 * usual.working_bytes
    assert large.step_count <= usual.step_count + 1
