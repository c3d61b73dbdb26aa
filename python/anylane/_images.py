"""Arrays and tensors as images."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from ._arguments import Array, as_array, as_choice, as_destination, as_tensor
from ._native import Error
from ._tensor import Tensor, allocate_tensor

PixelFormat: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "grey-alpha", "nv12"]
_CHANNELS = dict(zip(get_args(PixelFormat), (3, 3, 4, 4, 1, 2, 1), strict=True))
_RGB, _NV12 = (get_args(PixelFormat).index(name) for name in ("rgb", "nv12"))

Image: TypeAlias = tuple[Array | Tensor, int, int]
"""As the native module takes it: [rows, width, channels], the format's number and the type's."""


def as_image(value: object, pixel_format: PixelFormat | None) -> Image:
    """Takes [height, width] or [height, width, channels]. By default the number of channels tells the format."""
    if getattr(value, "mode", None) in ("P", "1", "CMYK", "YCbCr"):  # Pillow's array of these is not their colours.
        value = value.convert("RGB")  # type: ignore[attr-defined]
    array = value if isinstance(value, Tensor) else as_array(value)
    if not isinstance(array, Tensor) and array.ndim == 2:
        array = array[:, :, None]
    shape = array.shape
    formats = [name for name, channels in _CHANNELS.items() if len(shape) == 3 and channels == shape[2]]
    number = as_choice("pixel_format", pixel_format or (formats[0] if formats else None), PixelFormat) - 1
    if not formats or pixel_format not in (None, *formats) or (pixel_format == "nv12" and shape[0] % 3):
        raise Error(f"an array of shape {shape} is not [height, width, channels] of {pixel_format or 'an image'}")
    if isinstance(array, Tensor):
        return array, number, array._number
    array, dtype = as_tensor(array)
    return array, number, dtype


def image_size(image: Image) -> tuple[int, int]:
    """Height and width."""
    (rows, width, _), number = image[0].shape, image[1]
    return rows // 3 * 2 if number == _NV12 else rows, width


def image_like(image: Image, scale: int, out: Array | Tensor | None) -> Image:
    """Room for a result in the same place and format, except that NV12 gives RGB."""
    array, number, dtype = image
    channels, number = (3, _RGB) if number == _NV12 else (array.shape[2], number)
    shape = *(side * scale for side in image_size(image)), channels
    if out is None:
        on_device = isinstance(array, Tensor) and allocate_tensor(array._context, shape, dtype)
        return on_device or np.empty(shape, array.dtype), number, dtype
    if isinstance(out, Tensor):
        return as_image(out, get_args(PixelFormat)[number])
    return as_image(as_destination(out)[0], get_args(PixelFormat)[number])


def image_result(image: Image) -> Array | Tensor:
    """Grey arrays have two axes."""
    array = image[0]
    return array[:, :, 0] if not isinstance(array, Tensor) and array.shape[2] == 1 else array
