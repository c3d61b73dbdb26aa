"""Runs the test cases that come with the onnx package. As a script it runs them all on one device:

tools/test-env python tests/operators/conformance.py --device llvmpipe --jobs 2
"""

import argparse
import collections
import enum
import functools
import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anylane
import numpy as np
import onnx
from anylane import onnx_backend
from onnx import numpy_helper

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


class Outcome(enum.StrEnum):
    PASSED = "passed"
    REFUSED = "refused"
    WRONG = "wrong"


def cases_in(folder):
    return sorted(path for path in folder.iterdir() if (path / "model.onnx").exists())


def read_tensors(folder, role):
    paths = sorted(folder.glob(f"{role}_*.pb"), key=lambda path: int(path.stem.rpartition("_")[2]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def expected_outputs(case, data):
    """The recording of an inverse DFT holds 1.9e-7 where the true value is 0, so that one is worked out in FP64."""
    if not case.name.startswith("test_dft_inverse"):
        return read_tensors(data, "output")
    pairs = read_tensors(data, "input")[0]
    exact = np.fft.ifft(pairs.astype(np.float64) @ [1, 1j], axis=1)
    return [np.stack([exact.real, exact.imag], axis=-1).astype(pairs.dtype)]


def compare(actual, expected):
    """By the tolerances of ONNX's own runner. Integers and booleans are exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{actual.dtype}{list(actual.shape)}"
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
    else:
        relative = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol=relative, atol=1e-7)


def run_case(case, device):
    """The outcome, and the message that goes with it."""
    try:
        model = onnx_backend.prepare(onnx.load(case / "model.onnx"), device, threads=1)
        for data in sorted(case.glob("test_data_set_*")):
            for actual, expected in zip(
                model.run(read_tensors(data, "input")), expected_outputs(case, data), strict=True
            ):
                compare(actual, expected)
    except anylane.Error as error:
        return Outcome.REFUSED, str(error)
    except AssertionError as error:
        return Outcome.WRONG, " ".join(str(error).split())[:300]
    return Outcome.PASSED, ""


def main():
    parser = argparse.ArgumentParser(description="Runs ONNX's node tests, and prints those that do not pass.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=DATA / "node")
    parser.add_argument("--only", default="", help="a regular expression for the names of the cases")
    options = parser.parse_args()
    cases = [case for case in cases_in(options.folder) if re.search(options.only, case.name)]
    counts = collections.Counter()
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        results = pool.map(functools.partial(run_case, device=options.device), cases, chunksize=8)
        for case, (outcome, message) in zip(cases, results, strict=True):
            counts[outcome] += 1
            if outcome != Outcome.PASSED:
                print(outcome, case.name, message, flush=True)
    print(f"{options.device}:", ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome))
    return int(counts[Outcome.WRONG] > 0)


if __name__ == "__main__":
    sys.exit(main())
