"""Photographs as the NCHW arrays that networks take."""

import numpy as np
from PIL import Image

LETTERBOX_GREY = 114


def resized(pixels, width, height):
    """In 0..255."""
    picture = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
    return np.ascontiguousarray(np.float32(picture).transpose(2, 0, 1)[None])


def letterboxed(pixels, side):
    """In 0..1, at the top left of a square."""
    height, width = (round(length * side / max(pixels.shape[:2])) for length in pixels.shape[:2])
    square = np.full((1, 3, side, side), LETTERBOX_GREY, np.float32)
    square[:, :, :height, :width] = resized(pixels, width, height)
    return square / 255
