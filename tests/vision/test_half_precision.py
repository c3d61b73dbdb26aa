"""What FP16 does to trained detectors' mean average precision, at IoUs from 0.5 to 0.95 as COCO scores it."""

import itertools

import anylane
import numpy as np
import pytest
from PIL import Image

from bench.dequantise import dequantise

OVERLAPS = np.linspace(0.5, 0.95, 10)
# Half of the classes have one object in these pictures, so at one size a single near tie can move the mean by 0.008.
SCALES = 1, 0.37, 2.3


def overlaps(box, others):
    shared = (np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    return shared / (np.prod(box[2:] - box[:2]) + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared)


def judge(detections, classes, boxes):
    """For each detection its class, its score, and at each overlap whether it is the first to find some object."""
    taken = np.zeros((len(OVERLAPS), len(boxes)), bool)
    for found in detections:
        offers = np.where(taken | (classes != found.index), 0, overlaps(np.array(found.box), boxes))
        hits = offers.max(axis=1, initial=0) >= OVERLAPS
        if hits.any():
            taken[hits, offers.argmax(axis=1)[hits]] = True
        yield found.index, found.score, *hits


def average_precision(hits, object_count):
    found = hits.cumsum()
    best_from_here = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(best_from_here, 0)[np.searchsorted(found / object_count, np.linspace(0, 1, 101))].mean()


def mean_average_precision(detect, folder, scales=SCALES):
    rows, objects = [], []
    for path, scale in itertools.product(sorted((folder / "images").iterdir()), scales):
        labels = np.loadtxt(folder / f"labels/{path.stem}.txt", ndmin=2).reshape(-1, 5)
        with Image.open(path) as original:
            image = original.resize([round(side * scale) for side in original.size])
            centres, sizes = labels[:, 1:3] * image.size, labels[:, 3:] * image.size
            rows += judge(detect(image), labels[:, 0], np.hstack([centres - sizes / 2, centres + sizes / 2]))
        objects += list(labels[:, 0])
    ranked = np.array(sorted(rows, key=lambda row: -row[1]))
    classes = zip(*np.unique(objects, return_counts=True), strict=True)
    return np.mean([average_precision(hits, n) for index, n in classes for hits in ranked[ranked[:, 0] == index, 2:].T])


@pytest.mark.parametrize("name", ["yolov8n", "yolov8n-seg", "yolo11n"])
def test_fp16_hardly_moves_it(name, device, corpus, full_size, tmp_path):
    if device == "cpu" or not full_size:
        pytest.skip("needs a GPU and --full-size")
    path = dequantise(corpus / f"yolo-int8/{name}_int8.onnx", tmp_path / "float.onnx")
    detectors = [anylane.Detector(path, device, kind, score=0.001, task="boxes") for kind in ("fp32", "fp16")]
    full, half = (mean_average_precision(detect, corpus / "coco-val27") for detect in detectors)
    print(f"{name}: mAP {full:.4f} in FP32 and {half:.4f} in FP16")
    assert full > 0.25 and abs(full - half) < 0.005
