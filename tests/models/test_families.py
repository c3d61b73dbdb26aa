"""A shallow member of each family matches ONNX Runtime. `make families` checks the real ones."""

import functools

import pytest
from models import members
from models.checking import Case
from models.sketch import Sketch

from bench.compare import TOLERANCES, WHOLE, detector_layout
from bench.seeded import CHECKED_SEED, OTHER_SEED, sample

SEGMENTER = detector_layout(
    ("boxes", 4), ("scores", members.CLASSES), ("mask coefficients", members.MASK_COEFFICIENTS), prototypes=True
)
SHAPES = {  # small, full
    members.vgg: ((1, 3, 32, 48), (1, 3, 224, 224)),
    members.mobilenet_v1_nhwc: ((1, 3, 48, 40), (1, 3, 224, 224)),
    members.mobilenet_v2: ((1, 3, 45, 51), (1, 3, 224, 224)),
    members.efficientnet: ((2, 3, 40, 36), (2, 3, 224, 224)),
    members.resnet_v1: ((3, 3, 61, 67), (32, 3, 224, 224)),
    members.resnet_v2: ((1, 3, 49, 49), (1, 3, 225, 225)),
    members.inception: ((1, 3, 51, 51), (1, 3, 299, 299)),
    members.unet: ((1, 9, 24, 40), (1, 9, 360, 640)),
    members.esrgan: ((1, 3, 17, 23), (1, 3, 179, 317)),
    members.yolo: ((2, 3, 96, 112), (2, 3, 384, 640)),
    members.vision_transformer: ((2, 3, 48, 80), (2, 3, 224, 224)),
}


@functools.cache
def case(member, full_size):
    shape = SHAPES[member][full_size]
    net = Sketch(shape)
    inputs = [sample(shape, seed) for seed in (CHECKED_SEED, OTHER_SEED)]
    return Case(net.finish(*member(net, net.input)), inputs, SEGMENTER if member is members.yolo else WHOLE)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("member", SHAPES)
def test_member_matches_onnxruntime(member, device, precision, full_size):
    case(member, full_size).check(device, precision)
