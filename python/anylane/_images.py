"""Arrays as images."""

from typing import Literal, TypeAlias, get_args

from ._arguments import Array, as_array, as_choice, as_tensor
from ._native import Error

PixelFormat: TypeAlias = Literal["rgb", "bgr", "rgba", "bgra", "grey", "grey-alpha", "nv12"]
_CHANNELS = dict(zip(get_args(PixelFormat), (3, 3, 4, 4, 1, 2, 1), strict=True))


def as_image(value: object, pixel_format: PixelFormat | None) -> tuple[Array, int, int]:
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
