"""Trained networks match ONNX Runtime on photographs, and see what is in them."""

import numpy as np
import pytest
import skimage.data
from huggingface_hub import hf_hub_download
from models.checking import Case
from models.pictures import letterboxed, resized

from bench.compare import TOLERANCES, Layout, Part, detector_layout
from bench.reference import run_oracle
from bench.seeded import CHECKED_SEED, OTHER_SEED, sample
from examples.fetch_resnet import fetch_resnet

IMAGENET_MEAN, IMAGENET_DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]
IMAGENET_ESPRESSO = 967
COCO_PERSON = 0

pytestmark = pytest.mark.parametrize("precision", TOLERANCES)


@pytest.fixture(scope="session")
def resnet50():
    pictures = (resized(picture, 224, 224) for picture in (skimage.data.coffee(), skimage.data.chelsea()))
    inputs = [(picture / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION for picture in pictures]
    return Case(fetch_resnet("timm/resnet50.a1_in1k").SerializeToString(), inputs)


@pytest.fixture(scope="session")
def yolov5n(corpus):
    inputs = [letterboxed(picture, 640) for picture in (skimage.data.astronaut(), skimage.data.coffee())]
    layout = detector_layout(("boxes", 4), ("objectness", 1), ("scores", 80), axis=2)
    return Case(corpus / "yolov5/yolov5n.onnx", inputs, layout)


@pytest.fixture(scope="session")
def ultraface(corpus):
    inputs = [(resized(picture, 320, 240) - 127) / 128 for picture in (skimage.data.astronaut(), skimage.data.coffee())]
    layout = Layout((Part("face scores", 0, axis=2, start=1), Part("boxes", 1)))
    path = corpus / "ultraface/version-RFB-320.onnx"
    blank = run_oracle(path, [np.zeros_like(inputs[0])])[0]  # Boxes are mostly their priors, so compare how they move.
    return Case(path, inputs, layout, lambda outputs: [outputs[0], outputs[1] - blank[1]])


@pytest.fixture(scope="session")
def minilm():
    inputs = [sample((2, 19), seed) for seed in (CHECKED_SEED, OTHER_SEED)]
    return Case(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), inputs)


def test_resnet50_sees_coffee(resnet50, device, precision):
    assert resnet50.check(device, precision)[0].argmax() == IMAGENET_ESPRESSO


def test_yolov5n_finds_the_astronaut(yolov5n, device, precision):
    rows = yolov5n.check(device, precision)[0][0]
    best = rows[rows[:, 4].argmax()]
    assert best[4] > 0.25
    assert best[5:].argmax() == COCO_PERSON


def test_ultraface_finds_her_face(ultraface, device, precision):
    scores, boxes = ultraface.check(device, precision)
    best = scores[0, :, 1].argmax()
    left, top, right, bottom = boxes[0, best]
    assert scores[0, best, 1] > 0.9
    assert left < 0.44 < right and top < 0.23 < bottom and right - left < 0.3


def test_minilm_encodes_padded_texts(minilm, device, precision):
    assert minilm.check(device, precision)[0].shape == (2, 19, 384)
