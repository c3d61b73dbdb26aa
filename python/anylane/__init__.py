"""Anylane runs ONNX and TensorFlow networks fast on any GPU through Vulkan, and on the CPU."""

from ._devices import Device, devices
from ._graph import Graph
from ._model import Model, TensorInfo, load
from ._native import Error
from ._native import version as __version__
from ._session import Session, SessionInfo, Step
from ._tensor import Tensor
from ._vision import Classification, Classifier, Denoiser, Detection, Detector, Upscaler

__all__ = [
    "Classification",
    "Classifier",
    "Denoiser",
    "Detection",
    "Detector",
    "Device",
    "Error",
    "Graph",
    "Model",
    "Session",
    "SessionInfo",
    "Step",
    "Tensor",
    "TensorInfo",
    "Upscaler",
    "__version__",
    "devices",
    "load",
]
