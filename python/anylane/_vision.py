"""Whole jobs on pictures. Each is made once from a model and then called; threads that share one take turns."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from . import _native
from ._arguments import Precision, Source, as_choice, as_source, as_strings
from ._devices import Device, device_from_row, open_context
from ._images import PixelFormat, as_image

Preset: TypeAlias = Literal["imagenet", "unit", "signed"]


class _Job:
    def __init__(
        self,
        create: Callable[..., _native.Handle],
        source: Source,
        device: str | Device,
        precision: Precision | None,
        threads: int | None,
        *options: object,
    ) -> None:
        graph = _native.graph_read(*as_source(source))
        context = open_context(device, threads)
        row, reason = _native.context_device(context)
        self.device: Device = device_from_row(row)
        self.device_reason: str = reason
        self._handle = create(context, graph, as_choice("precision", precision, Precision), *options)
        self._lock = threading.Lock()


@dataclass(frozen=True)
class Classification:
    index: int
    name: str | None
    score: float


class Classifier(_Job):
    """Names what a picture shows. `mean` and `std`, of RGB in 0 to 1, and `crop` replace those of the preset."""

    def __init__(
        self,
        source: Source,
        device: str | Device = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        *,
        labels: Iterable[str] | None = None,
        top: int = 5,
        preset: Preset | None = None,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (0, 0, 0),
        crop: float | None = None,
    ) -> None:
        options = as_strings(labels), top, as_choice("preset", preset, Preset), tuple(mean), tuple(std), crop or 0
        super().__init__(_native.classifier_create, source, device, precision, threads, *options)

    def __call__(self, image: object, pixel_format: PixelFormat | None = None) -> list[Classification]:
        """The likeliest classes, the best first."""
        with self._lock:
            return [Classification(*row) for row in _native.classify(self._handle, as_image(image, pixel_format))]
