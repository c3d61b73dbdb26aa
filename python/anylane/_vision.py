"""Whole jobs on pictures. Each is made once from a model and then called; threads that share one take turns."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native
from ._arguments import Array, Precision, Source, as_choice, as_source, as_strings
from ._devices import Device, OverflowWatch, shared_context
from ._images import PixelFormat, as_image, image_like, image_result, image_size
from ._processes import Portable
from ._tensor import Tensor

Preset: TypeAlias = Literal["imagenet", "unit", "signed"]
Task: TypeAlias = Literal["boxes", "masks", "keypoints", "oriented"]
Head: TypeAlias = Literal["v5", "v8", "end-to-end"]


class _Job(Portable):
    def __init__(
        self,
        create: Callable[..., _native.Handle],
        source: Source,
        device: str | Device,
        precision: Precision | None,
        threads: int | None,
        *options: object,
    ) -> None:
        if any(isinstance(option, int) and option < 0 for option in options):
            raise _native.Error("a count or a size cannot be negative")
        graph = _native.graph_read(*as_source(source))
        self._context = context = shared_context(device, threads)
        self.device: Device = context.device
        self.device_reason: str = context.reason
        self._handle = create(context.handle, graph, as_choice("precision", precision, Precision), *options)
        self._lock = threading.Lock()
        self._overflow = OverflowWatch(context.handle)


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
            rows = _native.classify(self._handle, as_image(image, pixel_format))
        self._overflow.check()
        return [Classification(*row) for row in rows]


@dataclass(frozen=True, eq=False)
class Detection:
    """An object, in the picture's pixels. What the model does not give is None."""

    index: int
    name: str | None
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right, bottom."""
    corners: Array | None
    """Of an oriented box: [4, 2]."""
    keypoints: Array | None
    """A row of x, y and score for each."""
    _mask: tuple[Any, ...] = field(repr=False)

    @cached_property
    def mask(self) -> Array | None:
        """Booleans, the size of the picture. Making them takes longer than finding the object, so it waits till now."""
        size, pixels, left, top, width = self._mask
        if not pixels:
            return None
        mask = np.zeros(size, bool)
        mask[top : top + len(pixels) // width, left : left + width] = np.frombuffer(pixels, bool).reshape(-1, width)
        return mask


def _detection_from_row(row: tuple[Any, ...], size: tuple[int, int]) -> Detection:
    (index, name, score), box, corners, keypoints, mask = row
    corners = corners and np.frombuffer(corners, np.float32).reshape(-1, 2).copy()
    keypoints = keypoints and np.frombuffer(keypoints, np.float32).reshape(-1, 3).copy()
    return Detection(index, name, score, box, corners, keypoints, (size, *mask))


class Detector(_Job):
    """Finds objects with a YOLO model. `size` is for one that takes any; `task` and `head` override guesses."""

    def __init__(
        self,
        source: Source,
        device: str | Device = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        *,
        labels: Iterable[str] | None = None,
        score: float = 0.25,
        iou: float = 0.7,
        limit: int = 300,
        size: int | None = None,
        task: Task | None = None,
        head: Head | None = None,
    ) -> None:
        thresholds = score or 1e-30, iou or 1e-30  # To the library, zero means the default.
        kinds = as_choice("task", task, Task), as_choice("head", head, Head)
        options = as_strings(labels), *thresholds, limit, size or 0, *kinds
        super().__init__(_native.detector_create, source, device, precision, threads, *options)

    def __call__(self, image: object, pixel_format: PixelFormat | None = None) -> list[Detection]:
        """The objects, the best score first."""
        picture = as_image(image, pixel_format)
        with self._lock:
            rows = _native.detect(self._handle, picture)
        self._overflow.check()
        size = image_size(picture)
        return [_detection_from_row(row, size) for row in rows]


class Upscaler(_Job):
    """Enlarges pictures `scale` times. One that needs over `memory_bytes` is done in tiles, with the same result."""

    def __init__(
        self,
        source: Source,
        device: str | Device = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        *,
        memory_bytes: int | None = None,
        tile: int | None = None,
        overlap: int | None = None,
    ) -> None:
        tiling = memory_bytes or 0, tile or 0, overlap or 0
        super().__init__(_native.upscaler_create, source, device, precision, threads, *tiling)
        self.scale: int = _native.upscaler_scale(self._handle)

    def __call__(
        self, image: object, pixel_format: PixelFormat | None = None, *, out: Array | Tensor | None = None
    ) -> Array | Tensor:
        """A picture with the same channels and type, in `out` or else new. That of a `Tensor` is a `Tensor`."""
        picture = as_image(image, pixel_format)
        result = image_like(picture, self.scale, out)
        with self._lock:
            _native.upscale(self._handle, picture, result)
        self._overflow.check()
        return image_result(result)


class Denoiser(_Job):
    """Removes the noise from renders, in tiles as `Upscaler` does. Float colour is HDR unless `low_range` is set."""

    def __init__(
        self,
        source: Source,
        device: str | Device = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        *,
        low_range: bool = False,
        memory_bytes: int | None = None,
        tile: int | None = None,
        overlap: int | None = None,
    ) -> None:
        tiling = memory_bytes or 0, tile or 0, overlap or 0
        super().__init__(_native.denoiser_create, source, device, precision, threads, *tiling, low_range)

    def __call__(
        self,
        colour: object,
        albedo: object = None,
        normal: object = None,
        pixel_format: PixelFormat | None = None,
        *,
        out: Array | Tensor | None = None,
    ) -> Array | Tensor:
        """A picture with the colour's channels and type, given as `Upscaler` gives it."""
        picture = as_image(colour, pixel_format)
        guides = [None if guide is None else as_image(guide, pixel_format) for guide in (albedo, normal)]
        result = image_like(picture, 1, out)
        with self._lock:
            _native.denoise(self._handle, picture, guides[0], guides[1], result)
        self._overflow.check()
        return image_result(result)
