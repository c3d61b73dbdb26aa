"""Loading a model, and running it from arrays to arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from . import _native
from ._arguments import (
    Array,
    Precision,
    Source,
    allocate,
    as_choice,
    as_destination,
    as_source,
    as_strings,
    as_tensor,
    dtype_of,
)
from ._devices import Device, OverflowWatch, accepts_cpu, device_from_row, shared_context
from ._graph import Graph
from ._native import Error
from ._processes import Portable
from ._session import Session
from ._tensor import Tensor, allocate_tensor, upload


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


class Model(Portable):
    """A network on a device, made by `load`. Any number of threads may run it at once."""

    def __init__(
        self,
        source: Source | Graph,
        device: str | Device | None = "auto",
        precision: Precision | None = None,
        threads: int | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        number = as_choice("precision", precision, Precision)
        graph = source._handle if isinstance(source, Graph) else _native.graph_read(*as_source(source))
        self._context = shared_context(device, threads)
        self.device_reason: str = self._context.reason
        self._handle = _native.model_create(
            self._context.handle, graph, number, as_strings(outputs), accepts_cpu(device)
        )
        (row, reason), input_rows, output_rows = _native.model_describe(self._handle)
        self.device: Device = device_from_row(row)
        if self.device != self._context.device:
            if not accepts_cpu(device):
                raise Error(reason)
            self._context, self.device_reason = shared_context(self.device), reason
        self.inputs = _tensor_infos(input_rows)
        self.outputs = _tensor_infos(output_rows)
        self._input_names = {info.name for info in self.inputs}
        self._output_names = [info.name for info in self.outputs]
        self._new_arrays: list[Any] = [allocate] * len(self.outputs)
        self._overflow = OverflowWatch(self._context.handle)
        self._idle_sessions: list[_native.Handle] = []

    @overload
    def run(self, inputs: Mapping[str, object] | object) -> dict[str, Array]: ...
    @overload
    def run(
        self,
        inputs: Mapping[str, object] | object,
        *,
        on_device: bool | Iterable[str] = False,
        into: Mapping[str, object] | None = None,
    ) -> dict[str, Any]: ...
    def run(
        self,
        inputs: Mapping[str, object] | object,
        *,
        on_device: bool | Iterable[str] = False,
        into: Mapping[str, object] | None = None,
    ) -> dict[str, Any]:
        """Takes arrays or tensors by name, or just the one for a model of one input. Gives new arrays, in output order.

        The outputs that `on_device` names, or all if it is True, come as new `Tensor`s instead.
        Those in `into` are written into the tensors or arrays given there.
        """
        operands = self._operands(inputs)
        targets = self._targets(on_device, into or {}) if on_device or into else self._new_arrays
        try:
            session = self._idle_sessions.pop()
        except IndexError:
            session = _native.session_create(self._handle)
        try:
            results = dict(zip(self._output_names, _native.session_call(session, operands, targets), strict=True))
        finally:
            self._idle_sessions.append(session)
        self._overflow.check()
        return results | dict(into) if into else results

    def session(self, inputs: Mapping[str, object] | object) -> Session:
        """Puts the inputs on the device once, for repeated runs that move no data."""
        tensors = [
            value if isinstance(value, Tensor) else upload(self._context, value) for value, _ in self._operands(inputs)
        ]
        return Session(self._context, self._handle, tensors, self._output_names)

    def metadata(self, key: str) -> str | None:
        return _native.model_metadata(self._handle, key)

    def _operands(self, inputs: object) -> list[tuple[Array | Tensor, int]]:
        if not isinstance(inputs, dict | Mapping):
            if len(self.inputs) != 1:
                raise Error(f"the model has {len(self.inputs)} inputs, so they must be given by name")
            return [self._operand(inputs, self.inputs[0].dtype)]
        if inputs.keys() != self._input_names:
            raise Error(f"the model's inputs are {[info.name for info in self.inputs]}, not {list(inputs)}")
        return [self._operand(inputs[info.name], info.dtype) for info in self.inputs]

    def _operand(self, value: object, declared: np.dtype[Any] | None) -> tuple[Array | Tensor, int]:
        """A tensor of another device goes through the host."""
        if not isinstance(value, Tensor):
            return as_tensor(value, declared)
        return value if value._context.handle is self._context.handle else np.asarray(value), value._number

    def _targets(self, on_device: bool | Iterable[str], into: Mapping[str, object]) -> list[Any]:
        if isinstance(on_device, bool):
            on_device = self._output_names if on_device else ()
        targets: dict[str, object] = dict.fromkeys(self._output_names, allocate)
        count = len(targets)
        for name in [on_device] if isinstance(on_device, str) else on_device:
            targets[name] = partial(allocate_tensor, self._context)
        for name, value in into.items():
            targets[name] = (value, value._number) if isinstance(value, Tensor) else as_destination(value)
        if len(targets) > count:
            raise Error(f"the model's outputs are {self._output_names}, not {list(targets)[count:]}")
        return [targets[name] for name in self._output_names]

    def __repr__(self) -> str:
        return f"<anylane.Model {[info.name for info in self.inputs]} -> {self._output_names} on {self.device.name}>"


def load(
    source: Source | Graph,
    device: str | Device | None = "auto",
    precision: Precision | None = None,
    threads: int | None = None,
    outputs: Iterable[str] | None = None,
) -> Model:
    """Loads an ONNX or TensorFlow model from a path, an "hf://" name or a file's bytes, or from a `Graph`.

    `device` is "auto", "gpu", "cpu", "high-performance", "low-power", "vulkan:N", part of a name, or a UUID.
    `precision` is by default what the file declares. `outputs` names tensors to return instead of the declared ones.
    """
    return Model(
        source, device, precision, threads, outputs if outputs is None or isinstance(outputs, str) else tuple(outputs)
    )
