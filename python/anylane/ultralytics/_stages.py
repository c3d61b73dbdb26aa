"""Small networks before and after a YOLO, so that pixels go to the device and only likely boxes come back."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from .._arguments import Array, number_of
from .._devices import Device
from .._graph import Graph
from .._model import Model, load
from .._tensor import Tensor

# Few pictures have more anchors than this over the usual threshold.
CANDIDATE_LIMIT = 512
_BOX_ROWS = 4
# ultralytics takes an array of six columns for finished boxes.
_FEWEST_COLUMNS = 7


@cache
def _normaliser(device: Device, dtype: np.dtype[Any]) -> Model:
    graph = Graph()
    pixels = graph.input("pixels", [None] * 4, "uint8")
    flipped = graph.node("Slice", pixels, [-1], [np.iinfo(np.int64).min], [3], [-1])
    planes = graph.node("Cast", graph.node("Transpose", flipped, perm=[0, 3, 1, 2]), to=number_of("float32"))
    graph.output(graph.node("Cast", graph.node("Div", planes, 255.0), to=number_of(dtype), outputs="images"))
    return load(graph, device)


def normalise(pixels: Array, model: Model) -> Tensor:
    """From [batch, height, width, BGR] in 8 bits to what the model takes."""
    images: Tensor = _normaliser(model.device, model.inputs[0].dtype).run(pixels, on_device=True)["images"]
    return images


@cache
def _ranker(device: Device, dtype: np.dtype[Any], rows: int, classes: int, limit: int) -> Model:
    graph = Graph()
    anchors = graph.node("Cast", graph.input("anchors", [None, rows, None], dtype), to=number_of("float32"))
    best = graph.node("ReduceMax", graph.node("Slice", anchors, [_BOX_ROWS], [_BOX_ROWS + classes], [1]), [1])
    scores, places = graph.node("TopK", best, [limit], outputs=2)
    graph.output(graph.node("GatherElements", anchors, graph.node("Expand", places, [1, rows, 1]), axis=2), scores)
    return load(graph, device)


def candidates(anchors: Tensor, classes: int | None, threshold: float) -> Array:
    """Of [batch, box + scores + extras, anchors], at least the anchors with a score over the threshold.

    Without a number of classes, there are no extras.
    """
    if len(anchors.shape) != 3 or anchors.shape[2] <= CANDIDATE_LIMIT:
        return anchors.numpy()
    rows = anchors.shape[1]
    ranker = _ranker(anchors.device, anchors.dtype, rows, classes or rows - _BOX_ROWS, CANDIDATE_LIMIT)
    ranked, scores = ranker.run(anchors).values()
    count = int((scores > threshold).sum(-1).max())
    return anchors.numpy() if count == CANDIDATE_LIMIT else ranked[:, :, : max(count, _FEWEST_COLUMNS)]
