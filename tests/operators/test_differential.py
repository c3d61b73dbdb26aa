"""Single nodes against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from operators.cases import CASES


def run_onnxruntime(case):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(case.model(), options).run(None, case.feeds())


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_matches_onnxruntime(case, device):
    for actual, expected in zip(case.run(device), run_onnxruntime(case), strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)
