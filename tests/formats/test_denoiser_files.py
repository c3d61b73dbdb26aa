"""Open Image Denoise's weight files, made here with random weights, against the same U-Net in NumPy."""

import struct

import numpy as np
import pytest
from formats.files import assert_refused, run
from numpy.lib.stride_tricks import sliding_window_view

DECODER = " ".join(f"up dec_conv{level}a dec_conv{level}b" for level in "4321")
BASE = (
    f"enc_conv0 enc_conv1 pool enc_conv2 pool enc_conv3 pool enc_conv4 pool enc_conv5a enc_conv5b {DECODER} dec_conv0"
)
LARGE = " pool ".join(f"enc_conv{level}a enc_conv{level}b" for level in "12345") + f" {DECODER} dec_conv1c"
PICTURE = np.random.default_rng(0).random((1, 3, 16, 32), np.float32)


def network(steps):
    """Gives the weights, and their result for the picture."""
    generator = np.random.default_rng(1)
    tensors, skips, x = {}, [PICTURE], PICTURE
    for step in steps.split():
        if step == "pool":
            x = sliding_window_view(x, (2, 2), (2, 3))[:, :, ::2, ::2].max((4, 5))
            skips += [x] * (len(skips) < 4)
        elif step == "up":
            x = np.concatenate([x.repeat(2, 2).repeat(2, 3), skips.pop()], 1)
        else:
            weights = tensors[f"{step}.weight"] = generator.normal(0.01, 0.2, (3, x.shape[1], 3, 3)).astype("e")
            bias = tensors[f"{step}.bias"] = generator.normal(0.1, 0.1, 3).astype("f")
            windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
            x = np.einsum("ncyxhw,ochw->noyx", windows, weights) + bias[:, None, None]
            x = x if step == "dec_conv0" else np.maximum(x, 0)
    return tensors, x


def archive(tensors, version=2):
    data, table = b"", struct.pack("<I", len(tensors))
    for name, tensor in tensors.items():
        layout = ("oihw" if tensor.ndim == 4 else "x") + ("h" if tensor.itemsize == 2 else "f")
        table += struct.pack(f"<H{len(name)}sB{tensor.ndim}I", len(name), name.encode(), tensor.ndim, *tensor.shape)
        table += layout.encode() + struct.pack("<Q", 12 + len(data))
        data += tensor.tobytes()
    return struct.pack("<HBBQ", 0x41D7, version, 0, 12 + len(data)) + data + table


@pytest.mark.parametrize("steps", [BASE, LARGE], ids=["base", "large"])
def test_network(steps, device):
    tensors, expected = network(steps)
    assert expected.std() > 0.01
    np.testing.assert_allclose(run(archive(tensors), PICTURE, device=device), expected, atol=1e-5)


def test_damaged_files():
    tensors, _ = network(BASE)
    whole = archive(tensors)
    for length in range(2, len(whole), 37):
        assert_refused(whole[:length], "truncated")
    assert_refused(whole[:-8] + struct.pack("<Q", 2**64 - 4), "past its end")
    assert_refused(archive(tensors, version=3), "version 3")
    del tensors["enc_conv3.bias"]
    assert_refused(archive(tensors), 'needs a tensor "enc_conv3.bias"')
