"""Classifying. A network that returns its input as the scores shows exactly what it was fed."""

import json

import anylane
import numpy as np
import pytest
from PIL import Image
from tiny_models import CONVOLUTION, MEAN_COLOUR, model, photograph

SIDE = 14
FLATTEN = model(f"(float[1,3,{SIDE},{SIDE}] x) => (float[1,n] y) {{ y = Flatten(x) }}")


def fed(content, image, pixel_format=None, device="cpu", **options):
    """The network's input less its mean, which the softmax hides."""
    ranking = anylane.Classifier(content, device, top=10**6, **options)(image, pixel_format)
    assert [entry.score for entry in ranking] == sorted((entry.score for entry in ranking), reverse=True)
    logits = np.log([entry.score for entry in sorted(ranking, key=lambda entry: entry.index)])
    return logits - logits.mean()


def resize_and_crop(pixels, shorter):
    height, width = (side * shorter // min(pixels.shape[:2]) for side in pixels.shape[:2])
    resized = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
    top, left = (round((side - SIDE) / 2) for side in (height, width))
    return resized[top : top + SIDE, left : left + SIDE] / 255


@pytest.mark.parametrize("size", [(101, 163), (90, 53), (9, 12), (16, 16)])
def test_matches_the_usual_resize_and_crop(device, size):
    pixels, std = photograph(*size), np.array([0.229, 0.224, 0.225])
    expected = ((resize_and_crop(pixels, 16) - [0.485, 0.456, 0.406]) / std).transpose(2, 0, 1).ravel()
    # A tie may round either way.
    np.testing.assert_allclose(
        fed(FLATTEN, pixels, device=device), expected - expected.mean(), atol=1.2 / 255 / std.min()
    )


def test_presets_and_overrides():
    pixels = photograph(SIDE, SIDE)
    unit = pixels / 255
    channels_last = model(f"(float[n,{SIDE},{SIDE},3] x) => (float[n,m] y) {{ y = Flatten(x) }}")
    for content, options, expected in [
        (FLATTEN, {"preset": "unit"}, unit.transpose(2, 0, 1)),
        (
            FLATTEN,
            {"mean": (1, 0, 0), "std": (1, 2, 4), "crop": 1},
            ((unit - [1, 0, 0]) / [1, 2, 4]).transpose(2, 0, 1),
        ),
        (channels_last, {"crop": 1}, 2 * unit),
    ]:
        np.testing.assert_allclose(fed(content, pixels, **options), expected.ravel() - expected.mean(), atol=1e-5)


def test_a_model_of_any_size_gets_that_in_its_metadata():
    content = model("(float[1,3,h,w] x) => (float[1,n] y) { y = Flatten(x) }", {"imgsz": f"[{SIDE}, {SIDE}]"})
    assert len(anylane.Classifier(content, top=1000)(photograph(20, 30))) == 3 * SIDE * SIDE


def test_a_model_of_bytes_and_one_channel_gets_luma():
    text = "(uint8[1,1,4,4] x) => (float[1,16] y) { f = Flatten(x)\n c = Cast<to = 1>(f)\n y = Div(c, white) }"
    pixels = photograph(4, 4)
    luma = (pixels @ [0.299, 0.587, 0.114]).round().ravel() / 255
    np.testing.assert_allclose(fed(model(text, white=np.float32(255)), pixels), luma - luma.mean(), atol=1e-5)


def test_a_background_class_needs_no_label():
    text = "(float[1,3,4,4] x) => (float[1,1001] y) { m = ReduceMax<keepdims = 0>(x)\n y = Add(m, scores) }"
    content = model(text, scores=-np.arange(1001, dtype=np.float32)[None])
    ranking = anylane.Classifier(content, labels=map(str, range(1000)), top=2)(photograph(4, 4))
    assert [(entry.index, entry.name) for entry in ranking] == [(0, None), (1, "0")]


NAMES = ["café", "no\xa0break\U000e0001", "猫😀", "back\\u0041", *"4567890"]


@pytest.mark.parametrize(
    "literal",
    [str(NAMES), str(dict(reversed([*enumerate(NAMES)]))), json.dumps(dict(sorted(enumerate(NAMES), key=str)))],
    ids=["list", "reversed", "json"],
)
def test_names_follow_their_keys_and_escapes(literal):
    text = "(float[1,3,4,4] x) => (float[1,11] y) { m = ReduceMax<keepdims = 0>(x)\n y = Add(m, scores) }"
    content = model(text, {"names": literal}, scores=-np.arange(11, dtype=np.float32)[None])
    assert [entry.name for entry in anylane.Classifier(content, top=11)(photograph(4, 4))] == NAMES


def test_pixel_formats_agree():
    rgb = photograph(20, 22)
    rgba = np.dstack([rgb, rgb[:, :, 0]])
    grey = rgb[:, :, 1]
    for image, pixel_format, same in [
        (rgb[:, :, ::-1], "bgr", rgb),
        (rgba, None, rgb),
        (rgba[:, :, [2, 1, 0, 3]], "bgra", rgb),
        (rgb.astype(np.uint16) * 257, None, rgb),
        (rgb / np.float32(255), None, rgb),
        (grey, None, np.dstack([grey] * 3)),
        (Image.fromarray(rgb).convert("P"), None, Image.fromarray(rgb).convert("P").convert("RGB")),
    ]:
        found = fed(FLATTEN, image, pixel_format, preset="unit")
        np.testing.assert_allclose(found, fed(FLATTEN, same, preset="unit"), atol=1.01 / 255)


def test_probabilities_are_not_softened_again():
    content = model(
        "(float[1,3,4,4] x) => (float[1,3] y) { m = GlobalAveragePool(x)\n f = Flatten(m)\n y = Softmax(f) }"
    )
    red = np.full((4, 4, 3), [255, 0, 0], np.uint8)
    assert anylane.Classifier(content, preset="unit")(red)[0].score == pytest.approx(np.e / (np.e + 2))


@pytest.mark.parametrize(
    ("content", "options", "image", "message"),
    [
        (CONVOLUTION, {}, photograph(8, 8), "not a score for each"),
        (model("(float[5] x) => (float[5] y) { y = Neg(x) }"), {}, None, "not a picture"),
        (MEAN_COLOUR, {"mean": (1, 1, 1)}, None, "deviations"),
        (MEAN_COLOUR, {"crop": 2}, None, "crop"),
        (MEAN_COLOUR, {"top": -1}, None, "negative"),
        (MEAN_COLOUR, {}, np.zeros((3, 8, 8), np.uint8), "not .height, width, channels"),
        (MEAN_COLOUR, {}, np.zeros((0, 8, 3), np.uint8), "8 by 0"),
        (MEAN_COLOUR, {}, np.zeros((8, 8, 3), np.int32), "uint8, uint16 or float32"),
        (MEAN_COLOUR, {}, np.zeros((1, 9999, 3), np.uint8), "too thin"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(content, options, image, message):
    with pytest.raises(anylane.Error, match=message):
        anylane.Classifier(content, **options)(image)


def test_a_first_output_that_ignores_the_picture_is_refused():
    text = "(float[1,3,8,8] x) => (float[1,3] fixed, float[1,3,8,8] y) { fixed = Neg(c)\n y = Neg(x) }"
    with pytest.raises(anylane.Error, match='"fixed" does not depend on the picture'):
        anylane.Classifier(model(text, c=np.ones((1, 3), np.float32)), "cpu")
