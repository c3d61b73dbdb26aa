"""Real TensorFlow graphs and denoiser weights, against recorded results and their known quality."""

import numpy as np
import pytest
from formats.files import load, run
from PIL import Image


def picture(path):
    return np.asarray(Image.open(path).convert("RGB"), np.float32) / 255


def decibels(actual, expected):
    return -10 * np.log10(np.mean((actual - expected) ** 2))


@pytest.mark.parametrize("name", ["upscale2x_fast", "esrgan-03x2x32-273866"])
def test_upscalers_match_tensorflow(name, corpus, device):
    folder = corpus / "radeonml"
    y = run(folder / f"{name}.pb", np.load(folder / "ref_input.npy"), device=device)
    np.testing.assert_allclose(y, np.load(folder / f"{name}.ref_output.npy"), atol=1e-5)


@pytest.mark.parametrize("name", ["FSRCNN_x2", "ESPCN_x2"])
def test_luma_upscalers_beat_bicubic(name, corpus, device):
    luma = Image.open(corpus / "renders" / "spheres_reference.png").convert("F").crop((192, 192, 320, 288))
    small = luma.reduce(2)
    y = run(corpus / "tf-superres" / f"{name}.pb", np.asarray(small)[None, :, :, None] / np.float32(255), device=device)
    expected, bicubic = np.asarray(luma) / 255, np.asarray(small.resize(luma.size, Image.Resampling.BICUBIC)) / 255
    inner = np.s_[4:-4, 4:-4]
    assert decibels(y[0, 0][inner], expected[inner]) > decibels(bicubic[inner], expected[inner])


def test_mobilenet_finds_the_beagle(corpus, device):
    standardized = np.fromfile(corpus / "radeonml" / "resnet_224x224x3.bin", np.float32).reshape(1, 224, 224, 3)
    x = (standardized * np.float32([0.229, 0.224, 0.225]) + np.float32([0.485, 0.456, 0.406])) * 2 - 1
    (scores,) = run(corpus / "tf-mobilenet-v1" / "frozen_graph.pb", x, device=device)
    assert scores.argmax() == 163
    assert scores.max() == pytest.approx(0.587, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "layers", "quality"),
    [("rt_ldr", ["spp4"], 39.32), ("rt_ldr_alb_nrm", ["spp4", "albedo", "normal"], 39.50)],
)
def test_denoisers_reach_their_known_quality(name, layers, quality, corpus):
    x = np.concatenate([picture(corpus / "renders" / f"spheres_{layer}.png") for layer in layers], -1)
    model = load(corpus / "oidn" / f"{name}.tza")
    assert model.inputs[0].shape == (None, 3 * len(layers), None, None)
    y = model.run(x.transpose(2, 0, 1)[None])["output"][0].transpose(1, 2, 0)
    assert decibels(y.clip(0, 1), picture(corpus / "renders" / "spheres_reference.png")) == pytest.approx(
        quality, abs=0.02
    )
