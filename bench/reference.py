"""ONNX Runtime as the oracle."""

from pathlib import Path
from typing import Any

import onnxruntime

from bench.compare import Array, Outputs
from bench.seeded import feed


def oracle(model: Path | bytes, threads: int = 1) -> Any:  # noqa: ANN401
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_oracle(model: Path | bytes, inputs: list[Array], threads: int = 1) -> list[Outputs]:
    session = oracle(model, threads)
    return [session.run(None, feed(session.get_inputs(), array)) for array in inputs]
