"""The detect job against ultralytics' own predictions for the same files."""

import anylane
import cv2
import numpy as np
import pytest
import ultralytics
from tiny_models import detector

from bench.dequantise import dequantise

SCORE, IOU, MARGIN = 0.25, 0.7, 0.01


def pictures(corpus, full_size):
    """As they are, shrunk and enlarged."""
    for path in sorted((corpus / "coco-val27/images").iterdir())[: None if full_size else 3]:
        original = cv2.imread(str(path))
        for factor in (1, 0.37, 2.3):
            yield cv2.resize(original, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


def overlap(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def is_borderline(row, rows):
    return row[4] < SCORE + MARGIN or any(abs(overlap(row[:4], other[:4]) - IOU) < MARGIN for other in rows)


def pair_up(found, expected):
    """Rows of corners, score and class. Every one that is not near a threshold must have its like in the other list."""
    ours = np.array([[*each.box, each.score, each.index] for each in found]).reshape(-1, 6)
    alike = (np.abs(ours[:, None] - expected) <= [1, 1, 1, 1, MARGIN, 0]).all(axis=2)
    assert all(is_borderline(row, expected) for row in ours[~alike.any(axis=1)])
    assert all(is_borderline(row, ours) for row in expected[~alike.any(axis=0)])
    return np.argwhere(alike)


@pytest.mark.parametrize("name", ["yolov8n", "yolo11n", "yolov8n-seg"])
def test_trained_models(name, corpus, tmp_path, full_size, request):
    path = dequantise(corpus / f"yolo-int8/{name}_int8.onnx", tmp_path / f"{name}.onnx")
    theirs, ours = ultralytics.YOLO(path), anylane.Detector(path, (request.config.getoption("device") or ["cpu"])[0])
    count, worst_mask = 0, 1
    for picture in pictures(corpus, full_size):
        (result,), found = theirs(picture, retina_masks=True), ours(picture, "bgr")
        for our_index, their_index in pair_up(found, result.boxes.data.numpy()):
            count += 1
            if result.masks is not None:
                a, b = found[our_index].mask, result.masks.data[their_index].numpy() > 0
                worst_mask = min(worst_mask, (a & b).sum() / (a | b).sum())
    print(f"{count} detections alike; the worst mask has an IoU of {worst_mask:.4f}")
    assert count > 10 and worst_mask >= 0.98


def clusters(count, classes, seed):
    """Centres, sizes and scores, with many that overlap."""
    random = np.random.default_rng(seed)
    boxes = random.uniform([8, 8, 8, 8], [120, 120, 50, 50], (12, 4))[random.integers(12, size=count)]
    return boxes + random.normal(0, 2, (count, 4)), random.random((count, classes)) ** 6, random


def made_up(task, end_to_end):
    boxes, scores, random = clusters(336, 3, seed=end_to_end)
    extras = {
        "detect": np.zeros((336, 0)),
        "segment": random.normal(size=(336, 32)),
        "pose": random.uniform(0, [140, 140, 1], (336, 5, 3)).reshape(336, -1),
        "obb": random.uniform(-0.7, 2.3, (336, 1)),
    }[task]
    rows = np.hstack([boxes, scores, extras]).T
    if end_to_end:
        corners = (
            boxes if task == "obb" else np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        )
        rows = np.column_stack([corners, scores.max(axis=1), scores.argmax(axis=1), extras])
        rows = rows[np.argsort(-rows[:, 4])][:300]
    metadata = {"task": task, "stride": "32", "batch": "1", "imgsz": "[128, 128]", "end2end": str(end_to_end)}
    metadata |= {"names": "{0: 'a', 1: 'b', 2: 'c'}"} | ({"kpt_shape": "[5, 3]"} if task == "pose" else {})
    prototypes = random.standard_normal((32, 32, 32), np.float32) if task == "segment" else None
    return detector(rows, metadata, prototypes, size="128,128")


@pytest.mark.parametrize("end_to_end", [False, True])
@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_made_up_heads(task, end_to_end, device, tmp_path):
    path = tmp_path / "head.onnx"
    path.write_bytes(made_up(task, end_to_end))
    theirs, ours = ultralytics.YOLO(path, task), anylane.Detector(path, device)
    for size in [(301, 450), (90, 47)]:
        picture = np.zeros((*size, 3), np.uint8)
        (result,), found = theirs(picture, retina_masks=True), ours(picture)
        boxes = result.obb if task == "obb" else result.boxes
        assert len(found) > 15 and [each.index for each in found] == boxes.cls.tolist()
        np.testing.assert_allclose([each.score for each in found], boxes.conf, atol=1e-6)
        if task == "obb":
            np.testing.assert_allclose([each.corners for each in found], boxes.xyxyxyxy, atol=1)
        else:
            np.testing.assert_allclose([each.box for each in found], boxes.xyxy, atol=1e-2)
        if task == "pose":
            np.testing.assert_allclose([each.keypoints for each in found], result.keypoints.data, atol=1e-2)
        if task == "segment":
            assert (np.array([each.mask for each in found]) != result.masks.data.numpy()).sum() < 10
