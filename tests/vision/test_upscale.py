"""Upscaling, and the tiling that it shares with denoising."""

import anylane
import numpy as np
import pytest
from PIL import Image
from tiny_models import CONVOLUTION, UNCHANGED_PICTURE, filters, model, on_picture, photograph, resize


def network(body, size="h,w", channels=3, **constants):
    text = f"(float[1,{channels},{size}] x) => (float[1,{channels},a,b] y) {{ {body.replace(';', chr(10))} }}"
    return model(text, **constants)


SAME = "pads = [1,1,1,1]"
SHUFFLE = f"a = Conv<{SAME}>(x, u); r = Relu(a); b = Conv<{SAME}>(r, v); y = DepthToSpace<blocksize = 2>(b)"
SHUFFLE_WEIGHTS = {"u": filters(8, 3), "v": filters(12, 8)}
NETWORKS = {
    "shuffle": network(SHUFFLE, **SHUFFLE_WEIGHTS),
    "dilated": network("y = Conv<pads = [6,6,6,6], dilations = [3,3]>(x, u)", u=filters(3, 3, 5)),
    "lopsided": network("y = Conv<pads = [4,0,0,4]>(x, u)", u=filters(3, 3, 5)),
    "reflected": network(
        'p = Pad<mode = "reflect">(x, margins); y = Conv(p, u)', margins=np.array([0, 0, 2, 2] * 2), u=filters(3, 3, 5)
    ),
    "transposed": network(
        f"a = Conv<{SAME}, strides = [3,3]>(x, u); y = ConvTranspose<strides = [3,3], pads = [2,2,2,2]>(a, v)",
        u=filters(4, 3),
        v=filters(4, 3, 7),
    ),
    "pyramid": network(
        f"p = MaxPool<kernel_shape = [4,4], strides = [4,4]>(x); a = Conv<{SAME}>(p, u);"
        f'r = Resize<mode = "cubic">(a, , scales); c = Concat<axis = 1>(r, x); y = Conv<{SAME}>(c, v)',
        u=filters(5, 3),
        v=filters(3, 8),
        scales=np.float32([1, 1, 4, 4]),
    ),
}
GLOBAL = network("[everything] m = GlobalAveragePool(x); y = Sub(x, m)")


def floats(height, width):
    return photograph(height, width) / np.float32(255)


@pytest.mark.parametrize("name", NETWORKS)
def test_whole_matches_the_network_and_tiled_matches_whole(device, name):
    whole = anylane.Upscaler(NETWORKS[name], device)
    np.testing.assert_allclose(whole(floats(24, 36)), on_picture(NETWORKS[name], floats(24, 36)), atol=1e-4)
    prime = floats(67, 83)
    np.testing.assert_allclose(anylane.Upscaler(NETWORKS[name], device, tile=13)(prime), whole(prime), atol=1e-4)


def test_too_little_overlap_shows_seams():
    content, prime = NETWORKS["dilated"], floats(67, 83)
    assert np.abs(anylane.Upscaler(content, tile=13, overlap=5)(prime) - anylane.Upscaler(content)(prime)).max() > 0.01


def test_a_budget_tiles_or_says_why_not():
    content, picture = NETWORKS["shuffle"], floats(151, 199)
    tiled = anylane.Upscaler(content, memory_bytes=1_000_000)(picture)
    np.testing.assert_allclose(tiled, on_picture(content, picture), atol=1e-4)
    with pytest.raises(anylane.Error, match="over the budget"):
        anylane.Upscaler(content, memory_bytes=100)(picture)


@pytest.mark.parametrize("size", [(67, 83), (20, 20)])
def test_a_model_of_fixed_size_takes_any_picture(size):
    result = anylane.Upscaler(network(SHUFFLE, "24,32", **SHUFFLE_WEIGHTS))(floats(*size))
    # Past a small picture's edge its pixels repeat, where the network alone would see zeros.
    np.testing.assert_allclose(result[:-4, :-4], on_picture(NETWORKS["shuffle"], floats(*size))[:-4, :-4], atol=1e-4)


def test_a_global_operator_is_never_tiled_silently():
    picture = floats(40, 40)
    np.testing.assert_allclose(anylane.Upscaler(GLOBAL)(picture), on_picture(GLOBAL, picture), atol=1e-5)
    for options in ({"tile": 8}, {"memory_bytes": 10_000}):
        with pytest.raises(anylane.Error, match=r'GlobalAveragePool node \("everything"\)'):
            anylane.Upscaler(GLOBAL, **options)(picture)
    assert anylane.Upscaler(GLOBAL, tile=8, overlap=4)(picture).shape == picture.shape


def test_luma_network_and_alpha(device):
    content = network(f"a = Conv<{SAME}>(x, u); y = DepthToSpace<blocksize = 3>(a)", channels=1, u=filters(9, 1))
    upscale = anylane.Upscaler(content, device, tile=9)
    rgba = np.dstack([floats(23, 19), floats(23, 19)[::-1, :, 0]])
    luma = rgba[:, :, :3] @ np.float32([[0.299], [0.587], [0.114]])
    expected = resize(rgba, 69, 57, "cubic")
    expected[:, :, :3] += on_picture(content, luma) - resize(luma, 69, 57, "cubic")
    assert upscale.scale == 3
    np.testing.assert_allclose(upscale(rgba), expected, atol=1e-4)
    np.testing.assert_allclose(upscale(luma[:, :, 0]), on_picture(content, luma)[:, :, 0], atol=1e-4)


def test_integers_are_rounded_and_clamped(device):
    pixels = photograph(12, 14)
    expected = on_picture(NETWORKS["shuffle"], pixels / 255).clip(0, 1)[:, :, ::-1] * 255
    assert expected.min() == 0
    np.testing.assert_allclose(
        anylane.Upscaler(NETWORKS["shuffle"], device)(pixels[:, :, ::-1], "bgr"), expected, atol=0.51
    )


def test_nv12_is_limited_range_bt601(device):
    luma = np.repeat(np.uint8([[81, 145, 41, 235, 16]]), 4, axis=1)
    chroma = np.uint8([90, 240] * 2 + [54, 34] * 2 + [240, 110] * 2 + [128, 128] * 4)
    frame = np.vstack([luma] * 10 + [chroma] * 5)
    expected = np.repeat([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255], [0, 0, 0]], 4, axis=0)
    np.testing.assert_allclose(
        anylane.Upscaler(UNCHANGED_PICTURE, device, tile=3)(frame, "nv12"), [expected] * 10, atol=1
    )


def test_other_networks_are_refused():
    with pytest.raises(anylane.Error, match="not that picture or a multiple"):
        anylane.Upscaler(CONVOLUTION)


@pytest.mark.parametrize("name", ["upscale2x_fast", "esrgan-03x2x32-273866"])
def test_trained_tensorflow_models(corpus, name):
    picture = np.load(corpus / "radeonml/ref_input.npy")[0]
    expected = np.load(corpus / f"radeonml/{name}.ref_output.npy")[0]
    np.testing.assert_allclose(anylane.Upscaler(corpus / f"radeonml/{name}.pb", tile=8)(picture), expected, atol=1e-4)


def test_an_overflow_is_redone_and_said(command, tmp_path):
    huge = network(
        "a = Conv(x, u); y = Conv(a, v)", u=filters(8, 3, 1) * np.float32(1e7), v=filters(3, 8, 1) / np.float32(1e7)
    )
    with pytest.warns(RuntimeWarning, match="overflowed"):
        result = anylane.Upscaler(huge, "llvmpipe", "fp16")(floats(8, 8))
    np.testing.assert_allclose(result, on_picture(huge, floats(8, 8)), atol=1e-4)
    (tmp_path / "huge.onnx").write_bytes(huge)
    Image.fromarray(photograph(8, 8)).save(tmp_path / "in.png")
    said = command("upscale", "huge.onnx", "in.png", "-o", "out.png", "-d", "llvmpipe", "--precision", "fp16").stderr
    assert "FP16 overflowed" in said


@pytest.mark.parametrize("tile", [None, 8])
def test_tensors_stay_on_the_device_and_results_go_where_they_are_asked(device, tile):
    upscale, pixels = anylane.Upscaler(UNCHANGED_PICTURE, device, tile=tile), photograph(21, 30)
    tensor = anylane.Tensor(pixels, device)
    assert isinstance(upscale(tensor), anylane.Tensor)
    for source in (pixels, tensor):
        for out in (np.zeros_like(pixels), anylane.Tensor(np.zeros_like(pixels), device)):
            upscale(source, out=out)
            np.testing.assert_array_equal(out, pixels)
    with pytest.raises(anylane.Error, match="must be 30 by 21"):
        upscale(pixels, out=np.zeros((2, 2, 3), np.uint8))
    with pytest.raises(anylane.Error, match="one of the inputs"):
        upscale(pixels, out=pixels)
