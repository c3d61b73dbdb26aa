"""Exports a PyTorch network as ONNX, with either of PyTorch's exporters."""

import warnings
from pathlib import Path

import torch

from bench.architectures import build
from bench.compare import Array, Outputs
from bench.suite import Network

OPSETS = {"torchscript": 17, "dynamo": 20}


def as_arrays(result: torch.Tensor | tuple[torch.Tensor, ...]) -> Outputs:
    tensors = [result] if isinstance(result, torch.Tensor) else result
    return [tensor.float().cpu().numpy() for tensor in tensors]


def export(network: Network, path: Path, inputs: list[Array]) -> list[Outputs]:
    """Writes the model to `path` and returns PyTorch's results for each of `inputs`."""
    module = build(network.architecture, network.shape)
    results = [as_arrays(module(torch.from_numpy(array))) for array in inputs]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (torch.from_numpy(network.sample()),),
            path,
            input_names=["input"],
            opset_version=OPSETS[network.exporter],
            dynamo=network.exporter == "dynamo",
            external_data=False,
            verbose=False,
        )
    return results
