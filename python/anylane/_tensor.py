"""Tensors that stay in a device's memory."""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arguments import DLPACK_HOST, Array, allocate, as_tensor, dtype_of, number_of
from ._devices import Context, Device, shared_context
from ._native import Error


class Tensor:
    """An array in a device's memory, which every model on that device reads and writes without a copy."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    device: Device

    def __init__(self, value: object, device: str | Device | None = "auto") -> None:
        """Copies any array to the device."""
        array, number = as_tensor(value)
        self._allocate(shared_context(device), array.shape, number)
        self.write(array)

    @classmethod
    def empty(cls, shape: Iterable[int], dtype: DTypeLike = "float32", device: str | Device | None = "auto") -> Tensor:
        """A tensor with undefined elements, for `Model.run` to write into."""
        sizes = [operator.index(size) for size in shape]
        if any(size < 0 for size in sizes):
            raise Error(f"a tensor cannot have the shape {sizes}")
        return allocate_tensor(shared_context(device), sizes, number_of(dtype))

    def _allocate(self, context: Context, shape: Iterable[int], number: int) -> None:
        self.shape, self.dtype, self.device = tuple(shape), dtype_of(number), context.device
        self._context = context
        self._number = number
        self._lock = threading.Lock()
        if self.device.kind == "cpu":  # Plain memory suits a model with any number of threads.
            self._array = np.empty(self.shape, self.dtype)
            self._handle = _native.tensor_wrap(self._array, number)
        else:
            self._handle = _native.tensor_create(context.handle, self.shape, number)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def write(self, value: object) -> None:
        """Replaces the elements with those of an array of the same shape and type."""
        array, number = as_tensor(value, self.dtype)
        if (array.shape, number) != (self.shape, self._number):
            raise Error(f"the tensor is {self.dtype} {list(self.shape)}, not {array.dtype} {list(array.shape)}")
        self._context.require_usable()
        with self._lock:
            _native.tensor_copy(array, self, number)

    def numpy(self) -> Array:
        """A copy in host memory."""
        array = allocate(list(self.shape), self._number)
        self._context.require_usable()
        with self._lock:
            _native.tensor_copy(self, array, self._number)
        return array

    def _on_host(self, copy: bool | None) -> Array:
        if self.device.kind == "cpu" and not copy:
            return self._array
        if copy is False:
            raise BufferError(f"a tensor on {self.device.name} reaches the host only as a copy")
        return self.numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self._on_host(copy), dtype)

    def __dlpack__(self, **options: Any) -> Any:  # noqa: ANN401
        return self._on_host(options.pop("copy", None)).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_HOST

    def __reduce__(self) -> tuple[Any, ...]:
        return Tensor, (self.numpy(), self.device.id)

    def __repr__(self) -> str:
        return f"<anylane.Tensor {self.dtype} {list(self.shape)} on {self.device.name}>"


def allocate_tensor(context: Context, shape: Iterable[int], number: int) -> Tensor:
    tensor = Tensor.__new__(Tensor)
    tensor._allocate(context, shape, number)
    return tensor


def upload(context: Context, array: Array) -> Tensor:
    tensor = allocate_tensor(context, array.shape, number_of(array.dtype))
    tensor.write(array)
    return tensor
