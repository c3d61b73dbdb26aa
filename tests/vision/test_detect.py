"""Detecting: made-up heads with known answers, then a trained model against labelled photographs."""

import anylane
import numpy as np
import pytest
from PIL import Image
from tiny_models import detector, model, photograph, random, resize

# On a canvas of 64 by 64 this picture is halved, and lies 8 pixels down.
PICTURE = np.zeros((96, 128, 3), np.uint8)
ANCHORS = 64 + 16 + 4
# Centre, size and two scores: a box, its duplicate, one of another class in the same place, a weak one, and NaN.
ROWS = [
    [20, 30, 10, 8, 0.9, 0.1],
    [20, 30.5, 10, 8, 0.8, 0],
    [20, 30, 10, 8, 0.2, 0.7],
    [50, 50, 4, 4, 0.2, 0.1],
    [np.nan, 5, 5, 5, 1, 0],
]
BOX = (30, 36, 50, 52)


def padded(rows, count):
    return np.pad(np.array(rows, np.float32), [(0, count - len(rows)), (0, 0)])


def summary(detections):
    return [(found.index, round(found.score, 3), found.box) for found in detections]


@pytest.mark.parametrize(
    "output",
    [
        padded(ROWS, ANCHORS).T,
        padded([[*row[:4], 0.5, 2 * row[4], 2 * row[5]] for row in ROWS], 3 * ANCHORS),
        padded([[15, 26, 25, 34, 0.9, 0], [15, 26, 25, 34, 0.7, 1], [1, 1, 2, 2, 0.2, 0]], 300),
    ],
    ids=["v8", "v5", "end-to-end"],
)
def test_heads_are_told_from_their_shapes(device, output):
    assert summary(anylane.Detector(detector(output), device)(PICTURE)) == [(0, 0.9, BOX), (1, 0.7, BOX)]


@pytest.mark.parametrize(
    ("options", "scores"),
    [({"iou": 0.95}, [0.9, 0.8, 0.7]), ({"score": 0.15}, [0.9, 0.7, 0.2]), ({"limit": 1}, [0.9]), ({"score": 1}, [])],
)
def test_thresholds(options, scores):
    found = anylane.Detector(detector(padded(ROWS, ANCHORS).T), **options)(PICTURE)
    assert [round(detection.score, 3) for detection in found] == scores


def test_more_candidates_than_there_is_room_for_at_first(device):
    """Two thousand boxes in pairs, each pair apart from the others."""
    cells, scores = np.arange(2000) // 2, np.random.default_rng(0).permutation(2000) / 4000 + 0.3
    rows = np.column_stack([cells % 32 * 2 + 1, cells // 32 * 2 + 1, np.ones((2000, 2)), scores])
    found = anylane.Detector(detector(rows.T), device, limit=900)(PICTURE)
    np.testing.assert_allclose([each.score for each in found], np.sort(scores.reshape(-1, 2).max(axis=1))[:-901:-1])


def test_pictures_may_change_size_and_come_as_tensors(device):
    detect = anylane.Detector(detector(padded(ROWS, ANCHORS).T), device)
    for picture, scale in [(PICTURE, 1), (anylane.Tensor(PICTURE, device), 1), (PICTURE[::2, ::2], 2), (PICTURE, 1)]:
        assert detect(picture)[0].box == tuple(side / scale for side in BOX)


def test_a_fixed_batch():
    text = "(float[4,3,8,8] x) => (float[4,7,64] y) { s = Reshape(x, flat)\n y = Concat<axis = 1>(boxes, s) }"
    picture = np.zeros((8, 8, 3), np.uint8)
    picture[3, 5, 2] = 255
    content = model(text, flat=np.array([4, 3, 64]), boxes=np.full((4, 4, 64), 2, np.float32))
    assert summary(anylane.Detector(content)(picture)) == [(2, 1, (1, 1, 3, 3))]


def test_an_export_with_its_own_suppression(device):
    """Only a run tells how many rows come out."""
    text = """(float16[1,3,64,64] x) => (float16[1,2,6] y) {
        brightest = ReduceMax<keepdims = 0>(x)
        kept = Less(needs, brightest)
        y = Compress<axis = 1>(rows, kept) }"""
    rows = np.float16([[[15, 26, 25, 34, 0.75, 0], [15, 26, 25, 34, 0.5, 1]]])
    detect = anylane.Detector(model(text, rows=rows, needs=np.float16([0.25, 0.75])), device)
    for level, count in [(0, 0), (255, 2), (128, 1)]:
        assert [found.score for found in detect(np.full((64, 64), level, np.uint8))] == [0.75, 0.5][:count]


def test_a_model_of_any_size_is_padded_only_to_its_stride():
    content = detector([[0, 0, 32, 16, 0.9, 0]], {"imgsz": "[128, 128]", "stride": "32"}, size="h,w")
    assert anylane.Detector(content)(np.zeros((120, 256), np.uint8))[0].box == (0, 0, 64, 28)
    assert anylane.Detector(content, size=256)(np.zeros((120, 256), np.uint8))[0].box == (0, 0, 32, 12)


def opencv_resize(pixels, height, width):
    """OpenCV's bilinear resize of bytes, in its own integer arithmetic."""

    def taps(before, after):
        position = (np.arange(after) + 0.5) * before / after - 0.5
        first = np.floor(position).astype(int)
        weight = np.rint((position - first) * 2048).astype(int)
        return [(first.clip(0, before - 1), 2048 - weight), ((first + 1).clip(0, before - 1), weight)]

    narrowed = sum(pixels[:, columns] * weights[:, None] for columns, weights in taps(pixels.shape[1], width)) >> 4
    return (2 + sum(narrowed[rows] * weights[:, None, None] >> 16 for rows, weights in taps(len(pixels), height))) >> 2


@pytest.mark.parametrize("size", [(41, 100), (77, 30), (9, 13), (48, 48), (20, 19)])
def test_letterbox(device, size):
    """Each of the canvas's pixels is a candidate, whose score is its brightest colour."""
    text = "(float[1,3,16,16] x) => (float[1,7,256] y) { s = Reshape(x, flat)\n y = Concat<axis = 1>(boxes, s) }"
    content = model(text, flat=np.array([1, 3, 256]), boxes=np.zeros((1, 4, 256), np.float32))
    pixels = photograph(*size)
    height, width = (round(side * 16 / max(size)) for side in size)
    canvas = np.full(256, 114.0)
    canvas[: height * width] = opencv_resize(pixels, height, width).max(axis=2).ravel()
    found = anylane.Detector(content, device, score=0, head="v8")(pixels)
    np.testing.assert_allclose([255 * detection.score for detection in found], np.sort(canvas)[::-1], atol=1e-3)


def test_keypoints():
    output = padded([[20, 30, 10, 8, 0.9, 18, 28, 0.75, 70, 2, 0.25]], ANCHORS).T
    (found,) = anylane.Detector(detector(output, {"task": "pose", "kpt_shape": "[2, 3]"}))(PICTURE)
    assert (found.box, found.keypoints.tolist()) == (BOX, [[36, 40, 0.75], [128, 0, 0.25]])
    assert found.mask is None and found.corners is None


def test_oriented_boxes_overlap_by_their_angles():
    turned = [[30, 30, 20, 4, score, angle] for score, angle in [(0.9, np.pi / 2), (0.8, 1.6), (0.7, 0)]]
    found = anylane.Detector(detector(padded(turned, ANCHORS).T), task="oriented")(PICTURE)
    assert [round(detection.score, 3) for detection in found] == [0.9, 0.7]
    np.testing.assert_allclose(found[0].corners, [[56, 64], [64, 64], [64, 24], [56, 24]], atol=1e-4)
    np.testing.assert_allclose(found[0].box, [56, 24, 64, 64], atol=1e-4)


def test_masks(device):
    prototypes = random(2, 16, 16)
    content = detector(padded([[30, 30, 40, 30, 0.9, 1, -2]], ANCHORS).T, prototypes=prototypes)
    (found,) = anylane.Detector(content, device)(PICTURE)
    enlarged = resize((prototypes[0] - 2 * prototypes[1])[2:14, :, None], 96, 128, "linear")[:, :, 0]
    expected = np.zeros((96, 128), bool)
    expected[14:74, 20:100] = enlarged[14:74, 20:100] > 0
    np.testing.assert_array_equal(found.mask, expected)
    assert anylane.Detector(content, task="boxes")(PICTURE)[0].mask is None


def test_masks_of_many_large_objects(device):
    """More objects and more pixels than one run of the masks' graph takes."""
    prototypes, weights = random(2, 16, 16), random(20, 2)
    rows = np.hstack([[[0, 0, 64 - index, 64, 0.9, 0] for index in range(20)], weights])
    detect = anylane.Detector(detector(rows, prototypes=prototypes), device)
    for side in (448, 64):
        planes = resize(prototypes.transpose(1, 2, 0), side, side, "linear") @ weights.T
        found = np.dstack([each.mask for each in detect(np.zeros((side, side), np.uint8))])
        in_box = np.arange(side)[:, None] < (64 - np.arange(20)) * side // 64
        assert (found == (planes > 0) & in_box)[np.abs(planes) > 1e-4].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["one"]}, "1 labels for the model's 2 classes"),
        ({"task": "masks"}, "prototypes"),
        ({"task": "keypoints"}, "cannot tell"),
        ({"size": 32}, "fixed at 64 by 64"),
        ({"iou": 2}, "from 0 to 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(anylane.Error, match=message):
        anylane.Detector(detector(padded(ROWS, ANCHORS).T), **options)


def test_trained_model_finds_labelled_objects(corpus):
    detect = anylane.Detector(corpus / "yolov5/yolov5n.onnx", iou=0.45)
    hits = detections = 0
    for path in (corpus / "coco-val27/images").iterdir():
        with Image.open(path) as image:
            found, size = detect(image), np.array(image.size * 2)
        detections += len(found)
        for index, *fractions in np.loadtxt(corpus / f"coco-val27/labels/{path.stem}.txt", ndmin=2):
            centre, extent = (fractions * size).reshape(2, 2)
            boxes = np.array([detection.box for detection in found if detection.index == index]).reshape(-1, 2, 2)
            overlap = np.minimum(boxes[:, 1], centre + extent / 2) - np.maximum(boxes[:, 0], centre - extent / 2)
            shared = overlap.clip(0).prod(axis=1)
            hits += any(shared / ((boxes[:, 1] - boxes[:, 0]).prod(axis=1) + extent.prod() - shared) > 0.5)
    assert hits >= 90 and detections <= 150
