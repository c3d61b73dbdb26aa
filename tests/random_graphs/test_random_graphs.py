"""Random graphs against ONNX Runtime, which tries the compiler's passes on what no one thought of."""

import pytest
from random_graphs.compare import describe, disagreement, shrink
from random_graphs.generator import generate

PART_COUNT = 4


@pytest.mark.parametrize("part", range(PART_COUNT))
@pytest.mark.parametrize("precision", [None, "fp16"])
def test_random_graphs_match_onnx_runtime(device, precision, part):
    def fails(model, feeds):
        return disagreement(model, feeds, device, precision)

    # lavapipe takes long over each step's pipeline, so it gets fewer and shorter graphs.
    count, layer_limit = {"cpu": (1000, 14), "llvmpipe": (20, 5)}.get(device, (100, 14))
    first = count if precision else 0
    for seed in range(first + part, first + count, PART_COUNT):
        if fails(*generate(seed, layer_limit)):
            smallest = shrink(*generate(seed, layer_limit), fails)
            pytest.fail(f"seed {seed}: {fails(*smallest)}\n{describe(*smallest)}")


def test_a_failure_shrinks_to_its_cause():
    def convolves(model, _):
        return any(node.op_type == "Conv" for node in model.graph.node)

    model, feeds = next(case for case in map(generate, range(100)) if len(case[0].graph.node) > 20 and convolves(*case))
    assert [node.op_type for node in shrink(model, feeds, convolves)[0].graph.node] == ["Conv"]
