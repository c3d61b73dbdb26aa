"""Loading a model, and running it from arrays to arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from ._arguments import Array, Precision, Source, allocate, as_choice, as_source, as_strings, as_tensor, dtype_of
from ._devices import Device, OverflowWatch, device_from_row, open_context
from ._native import Error
from ._session import Session


@dataclass(frozen=True)
class TensorInfo:
    """An input or output as the model declares it. What only a run can tell is None."""

    name: str
    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any] | None


def _tensor_infos(rows: list[tuple[Any, ...]]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(name, None if shape is None else tuple(shape), dtype_of(number) if number else None)
        for name, shape, number in rows
    )


class Model:
    """A network on a device, made by `load`. Any number of threads may run it at once."""

    def __init__(self, handle: _native.Handle, context: _native.Handle) -> None:
        (device, reason), inputs, outputs = _native.model_describe(handle)
        self.device: Device = device_from_row(device)
        self.device_reason: str = reason
        self.inputs = _tensor_infos(inputs)
        self.outputs = _tensor_infos(outputs)
        self._handle = handle
        self._input_names = {info.name for info in self.inputs}
        self._output_names = [info.name for info in self.outputs]
        self._overflow = OverflowWatch(context)
        self._idle_sessions: list[_native.Handle] = []

    def run(self, inputs: Mapping[str, object] | object) -> dict[str, Array]:
        """Takes arrays by name, or just the array for a model of one input. Gives new arrays, in output order."""
        tensors = self._tensors(inputs)
        try:
            session = self._idle_sessions.pop()
        except IndexError:
            session = _native.session_create(self._handle)
        try:
            arrays = _native.session_call(session, tensors, len(self._output_names), allocate)
        finally:
            self._idle_sessions.append(session)
        self._overflow.check()
        return dict(zip(self._output_names, arrays, strict=True))

    def session(self, inputs: Mapping[str, object] | object) -> Session:
        """Copies the inputs to the device once, for repeated runs that move no data."""
        return Session(self._handle, self._tensors(inputs), self._output_names)

    def metadata(self, key: str) -> str | None:
        return _native.model_metadata(self._handle, key)

    def _tensors(self, inputs: object) -> list[tuple[Array, int]]:
        if not isinstance(inputs, dict | Mapping):
            if len(self.inputs) != 1:
                raise Error(f"the model has {len(self.inputs)} inputs, so they must be given by name")
            return [as_tensor(inputs, self.inputs[0].dtype)]
        if inputs.keys() != self._input_names:
            raise Error(f"the model's inputs are {[info.name for info in self.inputs]}, not {list(inputs)}")
        return [as_tensor(inputs[info.name], info.dtype) for info in self.inputs]

    def __repr__(self) -> str:
        return f"<anylane.Model {[info.name for info in self.inputs]} -> {self._output_names} on {self.device.name}>"


def load(
    source: Source,
    device: str | Device | None = "auto",
    precision: Precision | None = None,
    threads: int | None = None,
    outputs: Iterable[str] | None = None,
) -> Model:
    """Loads an ONNX or TensorFlow model from a path, or from the bytes of a file.

    `device` is "auto", "gpu", "cpu", "high-performance", "low-power", "vulkan:N", part of a name, or a UUID.
    `precision` is by default what the file declares. `outputs` names tensors to return instead of the declared ones.
    """
    number = as_choice("precision", precision, Precision)
    context = open_context(device, threads)
    handle = _native.model_load(context, *as_source(source), number, as_strings(outputs))
    return Model(handle, context)
