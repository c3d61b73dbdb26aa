"""Arrays as images."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from ._arguments import Array, as_array, as_choice, as_tensor
from ._native import Error

PixelFormat: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "grey-alpha", "nv12"]
_CHANNELS = dict(zip(get_args(PixelFormat), (3, 3, 4, 4, 1, 2, 1), strict=True))
_RGB, _NV12 = (get_args(PixelFormat).index(name) for name in ("rgb", "nv12"))

Image: TypeAlias = tuple[Array, int, int]
"""As the native module takes it: [rows, width, channels], the format's number and the type's."""


def as_image(value: object, pixel_format: PixelFormat | None) -> Image:
    """Takes [height, width] or [height, width, channels]. By default the number of channels tells the format."""
    if getattr(value, "mode", None) in ("P", "1", "CMYK", "YCbCr"):  # Pillow's array of these is not their colours.
        value = value.convert("RGB")  # type: ignore[attr-defined]
    array = as_array(value)
    if array.ndim == 2:
        array = array[:, :, None]
    formats = [name for name, channels in _CHANNELS.items() if array.ndim == 3 and channels == array.shape[2]]
    number = as_choice("pixel_format", pixel_format or (formats[0] if formats else None), PixelFormat) - 1
    if not formats or pixel_format not in (None, *formats) or (pixel_format == "nv12" and len(array) % 3):
        raise Error(f"an array of shape {array.shape} is not [height, width, channels] of {pixel_format or 'an image'}")
    array, dtype = as_tensor(array)
    return array, number, dtype


def image_size(image: Image) -> tuple[int, int]:
    """Height and width."""
    array, number, _ = image
    return len(array) // 3 * 2 if number == _NV12 else len(array), array.shape[1]


def image_like(image: Image, scale: int) -> Image:
    """Room for a result in the same format, except that NV12 gives RGB."""
    array, number, dtype = image
    channels, number = (3, _RGB) if number == _NV12 else (array.shape[2], number)
    return np.empty((*(side * scale for side in image_size(image)), channels), array.dtype), number, dtype


def image_result(image: Image) -> Array:
    """Grey pictures have two axes."""
    return image[0][:, :, 0] if image[0].shape[2] == 1 else image[0]
