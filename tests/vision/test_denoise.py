"""Denoising: the transfer curves around a network, then Open Image Denoise's weights on real renders."""

import anylane
import numpy as np
import pytest
from PIL import Image
from tiny_models import UNCHANGED_PICTURE, model, random


def channels(start):
    """A network of nine channels that returns three of them."""
    text = "(float[1,9,h,w] x) => (float[1,3,h,w] y) { y = Slice(x, start, end, axis) }"
    return model(text, start=np.array([start]), end=np.array([start + 3]), axis=np.array([1]))


def decibels(found, expected, white=1):
    return -10 * np.log10(np.mean(((found.astype(float) - expected) / white) ** 2))


def read_pfm(path):
    return np.frombuffer(path.read_bytes()[-256 * 256 * 12 :], "<f4").reshape(256, 256, 3)[::-1].copy()


@pytest.mark.parametrize("precision", [None, "fp16"])
def test_curves_are_undone(device, precision):
    colour = np.exp(4 * random(20, 37, 3).clip(-3, 2)) * 1e6
    hdr = anylane.Denoiser(UNCHANGED_PICTURE, device, precision)(colour)
    np.testing.assert_allclose(hdr, colour, rtol=1e-3)
    dim = colour / colour.max()
    ldr = anylane.Denoiser(UNCHANGED_PICTURE, device, precision, low_range=True)(dim)
    np.testing.assert_allclose(ldr, dim, rtol=1e-3)


@pytest.mark.parametrize("tile", [None, 20])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_exposure_brings_the_blocks_to_middle_grey(device, tile, as_tensor):
    """This network gives one value whatever it sees, so the result is some brightness over the exposure."""
    constant = model("(float[1,3,h,w] x) => (float[1,3,h,w] y) { y = Clip(x, c, c) }", c=np.array(0.5, np.float32))
    denoise = anylane.Denoiser(constant, device, tile=tile)
    colour = np.exp(random(45, 70, 3) + np.linspace(0, 5, 70, dtype=np.float32)[:, None])
    colour[:16, :16] = 0
    luminance = colour @ [0.212671, 0.71516, 0.072169]
    blocks = np.array([luminance[y : y + 16, x : x + 16].mean() for y in (0, 16, 32) for x in range(0, 70, 16)])
    found = np.asarray(denoise(anylane.Tensor(colour, device) if as_tensor else colour))
    np.testing.assert_allclose(found / denoise(np.ones_like(colour)), np.exp(np.log(blocks[1:]).mean()), rtol=1e-4)


def test_guides_reach_the_network_in_order():
    colour, albedo = np.zeros((4, 4, 3), np.uint8), np.full((4, 4, 3), [0, 0.4, 2], np.float32)
    normal = np.full((4, 4, 3), [-1, 0.2, 1], np.float32)
    assert anylane.Denoiser(channels(3))(colour, albedo, normal)[0, 0].tolist() == [0, 102, 255]
    assert anylane.Denoiser(channels(6))(colour, albedo, normal)[0, 0].tolist() == [0, 153, 255]
    assert anylane.Denoiser(channels(3))(colour, *map(anylane.Tensor, (albedo, normal)))[0, 0].tolist() == [0, 102, 255]
    with pytest.raises(anylane.Error, match="takes colour, albedo and normals"):
        anylane.Denoiser(channels(0))(colour, albedo)
    with pytest.raises(anylane.Error, match="differ in size"):
        anylane.Denoiser(channels(0))(colour, albedo, normal[1:])


def test_nan_and_infinity_count_as_black(device):
    blur = "(float[1,3,h,w] x) => (float[1,3,h,w] y) { y = AveragePool<kernel_shape = [3,3], pads = [1,1,1,1]>(x) }"
    denoise = anylane.Denoiser(model(blur), device)
    damaged, black = np.ones((2, 9, 9, 3), np.float32)
    damaged[4, 4], black[4, 4] = (np.nan, np.inf, -np.inf), 0
    np.testing.assert_array_equal(denoise(damaged), denoise(black))
    assert np.isfinite(denoise(damaged)).all()


@pytest.mark.parametrize(("weights", "names"), [("rt_ldr", ["spp4"]), ("rt_ldr_alb_nrm", ["spp4", "albedo", "normal"])])
def test_ldr_render(corpus, weights, names):
    *inputs, clean = (
        np.asarray(Image.open(corpus / f"renders/spheres_{name}.png"))[:, :, :3] for name in [*names, "reference"]
    )
    assert decibels(anylane.Denoiser(corpus / f"oidn/{weights}.tza")(*inputs), clean, 255) > 39


def test_hdr_render_at_any_exposure_and_in_tiles(corpus):
    colour, albedo, normal, clean = (
        read_pfm(corpus / f"renders/hdr256_{name}.pfm") for name in ("color", "albedo", "normal", "native_aux")
    )
    weights = corpus / "oidn/rt_hdr_alb_nrm.tza"
    denoise = anylane.Denoiser(weights)
    for exposure in (1, 1000):
        assert decibels(denoise(colour * exposure, albedo, normal) / exposure, clean) > 50
    prime = [np.hstack([image, image])[:53, :509] for image in (colour, albedo, normal)]
    np.testing.assert_allclose(anylane.Denoiser(weights, tile=100)(*prime), denoise(*prime), atol=1e-4)
