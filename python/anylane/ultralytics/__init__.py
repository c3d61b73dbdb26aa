"""Runs ultralytics' YOLO models on Anylane. This package needs `ultralytics`, which Anylane does not install."""

from ._inference import disable, enable

__all__ = ["disable", "enable"]
