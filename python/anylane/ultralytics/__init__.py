"""Runs ultralytics' YOLO models on Anylane. This package needs `ultralytics`, which Anylane does not install."""

from . import _inference, _training
from ._training import train

__all__ = ["disable", "enable", "train"]


def enable() -> None:
    """From now on ONNX files run on Anylane, and PyTorch models that are given a Vulkan device run and train there.

    `device=` is "vulkan" for the best GPU, "vulkan:N", "vulkan:" and part of a name, or "cpu".
    Without it an ONNX file runs on the best GPU, else the CPU.
    """
    _inference.enable()
    _training.enable()


def disable() -> None:
    """Gives ultralytics its own ways again. Models that have already predicted keep their backends."""
    _inference.disable()
    _training.disable()
