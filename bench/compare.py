"""Compares a network's results part by part, since large boxes would hide any error in the scores beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Outputs = Sequence[Array]

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}  # relative L2
SENSITIVITY = 10  # Another input must move each part by this many tolerances.


class Mismatch(AssertionError):
    """A result is wrong, or could be wrong without its check noticing."""


@dataclass(frozen=True)
class Part:
    name: str
    output: int = 0
    axis: int = 0
    start: int = 0
    stop: int | None = None

    def cut(self, outputs: Outputs) -> Array:
        return np.atleast_1d(outputs[self.output]).swapaxes(0, self.axis)[self.start : self.stop]


@dataclass(frozen=True)
class Layout:
    parts: tuple[Part, ...] = ()  # With none, each output is a part.
    ranked: bool = False  # The first output is [image, detection, (box, score, class, ...)], best first.


WHOLE = Layout()


def detector_layout(*widths: tuple[str, int], axis: int = 1, prototypes: bool = False, ranked: bool = False) -> Layout:
    """Names consecutive ranges along one axis of the first output."""
    parts, start = [], 0
    for name, width in widths:
        parts.append(Part(name, 0, axis, start, start + width))
        start += width
    if prototypes:
        parts.append(Part("prototypes", 1))
    return Layout(tuple(parts), ranked)


def relative_l2(actual: Array, expected: Array) -> float:
    """Infinite when either holds a NaN, so that it fails any bound."""
    difference = np.linalg.norm(np.subtract(actual, expected, dtype=np.float64).ravel())
    distance = difference / max(float(np.linalg.norm(expected.astype(np.float64).ravel())), 1e-30)
    return float(np.nan_to_num(distance, nan=np.inf, posinf=np.inf))


def pair_detections(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Rounding reorders near ties and moves the cut, so the better half of `expected` finds its nearest rows."""
    expected = expected[:, : expected.shape[1] // 2]
    weights = np.array([1, 1, 1, 1, 100, 1000])  # A score's range, and another class, outweigh pixels.
    distances = (np.abs(expected[:, :, None, :6] - actual[:, None, :, :6]) * weights).sum(axis=3)
    return np.take_along_axis(actual, distances.argmin(axis=2)[:, :, None], axis=1), expected


def distances(actual: Outputs, expected: Outputs, layout: Layout = WHOLE) -> dict[str, float]:
    parts = layout.parts or tuple(Part(f"output {index}", index) for index in range(len(expected)))
    return {part.name: relative_l2(part.cut(actual), part.cut(expected)) for part in parts}


def require_close(actual: Outputs, expected: Outputs, tolerance: float, layout: Layout = WHOLE) -> float:
    """Returns the error of the worst part."""
    shapes = [[output.shape for output in outputs] for outputs in (actual, expected)]
    if shapes[0] != shapes[1]:
        raise Mismatch(f"the outputs have shapes {shapes[0]}, not {shapes[1]}")
    if layout.ranked:
        rows, expected_rows = pair_detections(actual[0], expected[0])
        actual, expected = [rows, *actual[1:]], [expected_rows, *expected[1:]]
    errors = distances(actual, expected, layout)
    if wrong := [f"{name} off by {error:.1e}" for name, error in errors.items() if error > tolerance]:
        raise Mismatch(f"{', '.join(wrong)} (tolerance {tolerance:.0e})")
    return max(errors.values())


def require_sensitive(other: Outputs, expected: Outputs, tolerance: float, layout: Layout = WHOLE) -> float:
    """Shows that a check against `expected` can fail, given the results for another input. Returns the least move."""
    if not all(np.isfinite(output).all() for output in (*other, *expected)):
        raise Mismatch("the reference is not finite")
    moves = distances(other, expected, layout)
    if still := [f"{name} by {move:.1e}" for name, move in moves.items() if move < SENSITIVITY * tolerance]:
        raise Mismatch(f"another input moves only {', '.join(still)}, too little for a tolerance of {tolerance:.0e}")
    return min(moves.values())
