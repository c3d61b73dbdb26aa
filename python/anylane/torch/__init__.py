"""The torch.compile backend "anylane", for inference and training.

    network = torch.compile(network, backend="anylane", options={"device": "gpu", "precision": "fp16"})

Tensors stay PyTorch's, on the CPU. The network's forward and backward graphs run in Anylane.
"""

from ._backend import backend
from ._program import FallbackWarning

__all__ = ["FallbackWarning", "backend"]
