"""A PyTorch checkpoint as the bytes of an ONNX file, through ultralytics' own exporter."""

from __future__ import annotations

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import torch
from ultralytics.utils import LOGGER

HeadSettings: TypeAlias = tuple[tuple[str, object], ...]


def head_settings(network: Any, images: torch.Tensor) -> HeadSettings:  # noqa: ANN401
    """The exporter's options that a head which chooses its own boxes builds into the graph."""
    if not getattr(network, "end2end", False):
        return ()
    head, (height, width) = network.model[-1], images.shape[2:]
    anchors = sum(int(height // stride) * int(width // stride) for stride in network.stride.tolist())
    return ("nms", False), ("max_det", min(head.max_det, anchors)), ("agnostic_nms", head.agnostic_nms)


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter would tell the user how to go on with a file that is about to be deleted."""
    level = LOGGER.level
    LOGGER.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        LOGGER.setLevel(level)


def export_network(network: Any, images: torch.Tensor, settings: HeadSettings) -> bytes:  # noqa: ANN401
    """For any batch and size. Nothing is written beside the checkpoint."""
    from ultralytics.engine.exporter import Exporter

    options = {"format": "onnx", "dynamic": True, "simplify": False, "device": "cpu", "imgsz": list(images.shape[2:])}
    with tempfile.TemporaryDirectory() as folder, _quietly():
        renamed = copy.copy(network)
        renamed.pt_path = str(Path(folder, "network.pt"))
        return Path(Exporter(overrides=options | dict(settings))(model=renamed)).read_bytes()
