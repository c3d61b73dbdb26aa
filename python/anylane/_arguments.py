"""Turns what users pass into what the native module takes."""

import os
import sys
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._hub import HUB_SCHEME, fetch_model
from ._native import Error, dtype_names

Array: TypeAlias = NDArray[Any]
Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Precision: TypeAlias = Literal["fp16", "fp32"]

DLPACK_HOST = 1, 0
BFLOAT16 = dtype_names().index("bfloat16")
_NUMBER_OF_DTYPE = {np.dtype(name): number for number, name in enumerate(dtype_names()) if name and number != BFLOAT16}
_DTYPE_OF_NUMBER = {number: dtype for dtype, number in _NUMBER_OF_DTYPE.items()}


def dtype_of(number: int) -> np.dtype[Any]:
    if number != BFLOAT16:
        return _DTYPE_OF_NUMBER[number]
    import ml_dtypes  # NumPy itself has no bfloat16.

    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def number_of(dtype: DTypeLike) -> int:
    if isinstance(dtype, str) and dtype == "bfloat16":
        return BFLOAT16
    dtype = np.dtype(dtype)
    number = _NUMBER_OF_DTYPE.get(dtype) or (dtype.name == "bfloat16" and BFLOAT16)
    if not number:
        raise Error(f"arrays of {dtype} are not supported")
    return number


def allocate(shape: list[int], number: int) -> Array:
    return np.empty(shape, dtype_of(number))


def _is_off_host(value: object) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] != DLPACK_HOST[0]


def _from_framework(value: Any) -> Array:  # noqa: ANN401
    """NumPy's DLPack import lacks bfloat16, and PyTorch's export refuses a tensor that has a gradient."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.dtype == torch.bfloat16:
            return _from_framework(value.detach().view(torch.int16)).view(dtype_of(BFLOAT16))
        return np.asarray(value.numpy(force=True))
    if _is_off_host(value):
        return np.from_dlpack(value, device="cpu")
    return np.asarray(value) if hasattr(value, "__array__") else np.from_dlpack(value)


def as_array(value: Any, declared: np.dtype[Any] | None = None) -> Array:  # noqa: ANN401
    """Shares memory where it can. Only Python's own numbers and lists are converted to the declared type."""
    try:
        if isinstance(value, int | float | list | tuple) and not isinstance(value, np.generic):
            return np.asarray(value, declared)
        if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
            return _from_framework(value)
        return np.asarray(value)
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as cause:
        raise Error(f"cannot take a {type(value).__name__} as an array in host memory: {cause}") from cause


def as_tensor(value: object, declared: np.dtype[Any] | None = None) -> tuple[Array, int]:
    """A dense, aligned array in the machine's byte order, and its type's number."""
    array = value if type(value) is np.ndarray else as_array(value, declared)
    number = _NUMBER_OF_DTYPE.get(array.dtype)
    flags = array.flags
    if number is None or not (flags.c_contiguous and flags.aligned):
        array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
        number = number_of(array.dtype)
    return array, number


def as_destination(value: object) -> tuple[Array, int]:
    """As `as_tensor`, but never a copy."""
    is_shared = isinstance(value, memoryview) or (hasattr(value, "__dlpack__") and not _is_off_host(value))
    array = as_array(value)
    if not (is_shared and array.flags.writeable and array.flags.c_contiguous and array.flags.aligned):
        raise Error("a result can be written only into an array in host memory that is contiguous and writable")
    return array, number_of(array.dtype)


def as_source(source: Source) -> tuple[bytes | bytearray | memoryview, bool]:
    """The bytes of a path or of a file's content, and whether they are the content."""
    if isinstance(source, bytes | bytearray | memoryview):
        return source, True
    if "\0" in os.fspath(source):
        raise Error("a path cannot hold a null character")
    if isinstance(source, str) and source.startswith(HUB_SCHEME):
        source = fetch_model(source)
    return os.fsencode(source), False


def as_text(text: str) -> bytes:
    if "\0" in text:
        raise Error("a name cannot hold a null character")
    return text.encode(errors="surrogateescape")


def as_strings(texts: Iterable[str] | None) -> tuple[bytes, ...]:
    texts = [texts] if isinstance(texts, str) else texts
    return () if texts is None else tuple(map(as_text, texts))


def as_choice(name: str, value: str | None, choices: object) -> int:
    """The place of `value` among the words of a Literal, counted from 1 as the C enumerations do; 0 for None."""
    words = (None, *get_args(choices))
    if value not in words:
        raise Error(f"{name} must be one of {', '.join(words[1:])}, not {value!r}")
    return words.index(value)
