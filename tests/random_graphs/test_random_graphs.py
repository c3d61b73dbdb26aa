"""Random graphs against ONNX Runtime, which tries the compiler's passes on what no one thought of."""

import pytest
from random_graphs.compare import describe, disagreement, shrink
from random_graphs.generator import generate

# lavapipe compiles a pipeline for almost every step, so it gets fewer and shorter graphs.
CAMPAIGNS = [
    *(("cpu", None, 14, range(first, first + 50)) for first in range(0, 400, 50)),
    *(("llvmpipe", None, 6, range(first, first + 10)) for first in range(1000, 1020, 10)),
    *(("llvmpipe", "fp16", 6, range(first, first + 10)) for first in range(2000, 2030, 10)),
]


@pytest.mark.parametrize(("where", "precision", "layers", "seeds"), CAMPAIGNS, ids=str)
def test_random_graphs_match_onnx_runtime(where, precision, layers, seeds):
    def fails(model, feeds):
        return disagreement(model, feeds, where, precision)

    for seed in seeds:
        if fails(*generate(seed, layers)):
            smallest = shrink(*generate(seed, layers), fails)
            pytest.fail(f"seed {seed}: {fails(*smallest)}\n{describe(*smallest)}")


def test_a_failure_shrinks_to_its_cause():
    def convolves(model, _):
        return any(node.op_type == "Conv" for node in model.graph.node)

    model, feeds = next(case for case in map(generate, range(100)) if len(case[0].graph.node) > 20 and convolves(*case))
    assert [node.op_type for node in shrink(model, feeds, convolves)[0].graph.node] == ["Conv"]
