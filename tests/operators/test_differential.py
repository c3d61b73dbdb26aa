"""Single nodes against ONNX Runtime, and against themselves in other float types and as constants."""

import dataclasses

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from operators.cases import CASES, quantized
from operators.single_node import Fixed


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


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_folds_to_what_it_computes(case):
    constants = tuple(Fixed(value) if isinstance(value, np.ndarray) else value for value in case.inputs)
    for actual, expected in zip(dataclasses.replace(case, inputs=constants).run(), case.run(), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


def with_floats_as(case, dtype):
    def convert(value):
        if isinstance(value, Fixed):
            return Fixed(convert(value.array))
        return value if value is None or value.dtype.kind in "iub" else value.astype(dtype)

    return dataclasses.replace(case, inputs=tuple(map(convert, case.inputs)))


QUANTIZED = {case.operator for case in quantized()}


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
@pytest.mark.parametrize("case", [case for case in CASES if case.operator not in QUANTIZED], ids=repr)
def test_other_float_types_agree_with_float32(case, dtype):
    retyped = with_floats_as(case, dtype)
    tolerance = max(2 * float(ml_dtypes.finfo(dtype).eps), 1e-4)
    outputs = retyped.run()
    assert outputs[0].dtype != np.float32 or case.operator in ("MelWeightMatrix", "HammingWindow")
    for actual, expected in zip(outputs, with_floats_as(retyped, np.float32).run(), strict=True):
        with np.errstate(over="ignore"):
            rounded = expected.astype(actual.dtype).astype(np.float64)
        np.testing.assert_allclose(actual.astype(np.float64), rounded, rtol=tolerance, atol=tolerance, strict=True)
