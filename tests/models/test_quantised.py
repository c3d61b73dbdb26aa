"""Dynamically quantised YOLOs amplify any rounding, so they are held to finding what ONNX Runtime is sure of."""

import functools

import anylane
import numpy as np
import pytest
from models.pictures import letterboxed
from PIL import Image

from bench.reference import run_oracle

SIDES = {"yolov8n_int8": 640, "yolov8n-seg_int8": 320, "yolo11n_int8": 320}
SURE, FOUND = 0.6, 0.25  # scores
OVERLAP = 0.7  # intersection over union


def candidates(output, threshold):
    """Corners and classes."""
    anchors, classes = np.nonzero(threshold < output[0, 4:84].T)
    centres, sizes = output[0, :2, anchors], output[0, 2:4, anchors]
    return np.hstack([centres - sizes / 2, centres + sizes / 2]), classes


def area(corners):
    return (corners[..., 2:] - corners[..., :2]).clip(0).prod(axis=-1)


def count_sure_and_missed(output, other):
    """Of the boxes that `output` is sure of, how many there are and how many `other` lacks."""
    (sure, sure_classes), (found, found_classes) = candidates(output, SURE), candidates(other, FOUND)
    sure = sure[:, None]
    shared = area(np.dstack([np.maximum(sure[..., :2], found[:, :2]), np.minimum(sure[..., 2:], found[:, 2:])]))
    matches = (shared > OVERLAP * (area(sure) + area(found) - shared)) & (sure_classes[:, None] == found_classes)
    return len(sure), np.count_nonzero(~matches.any(axis=1))


@functools.cache
def inputs_and_references(corpus, name, full_size):
    paths = sorted((corpus / "coco-val27/images").iterdir())[: None if full_size else 1]
    inputs = [letterboxed(np.asarray(Image.open(path).convert("RGB")), SIDES[name]) for path in paths]
    return inputs, run_oracle(corpus / f"yolo-int8/{name}.onnx", inputs)


@pytest.mark.parametrize("name", SIDES)
def test_finds_the_confident_objects_and_invents_none(name, corpus, device, full_size):
    if name != "yolo11n_int8" and device == "llvmpipe" and not full_size:
        pytest.skip("slow on a software GPU; --full-size runs it")
    model = anylane.load(corpus / f"yolo-int8/{name}.onnx", device)
    total = 0
    for array, expected in zip(*inputs_and_references(corpus, name, full_size), strict=True):
        actual = next(iter(model.run(array).values()))
        sure, missed = count_sure_and_missed(expected[0], actual)
        assert missed == 0
        assert count_sure_and_missed(actual, expected[0])[1] == 0
        total += sure
    assert total > 0
